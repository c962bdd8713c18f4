import { type Command, InvalidArgumentError, Option } from "commander";
import type { GarbageCounts, GcReport } from "../../worker/gc/collect-garbage.js";
import { withService } from "../connect.js";
import { print, printJson } from "../print.js";
import { plural } from "../view/format.js";

const UNIT_MS = { s: 1_000, m: 60_000, h: 3_600_000, d: 86_400_000 };

function parseAge(text: string): number {
  const [, count, unit] = /^(\d+)([smhd])$/.exec(text) ?? [];
  if (unit === undefined) throw new InvalidArgumentError("Give a whole number and s, m, h or d, as in 36h.");
  return Number(count) * UNIT_MS[unit as keyof typeof UNIT_MS];
}

const showCounts = ({ objects, bytes }: GarbageCounts): string =>
  `${plural(objects, "object")} (${(bytes / 2 ** 20).toFixed(1)} MiB)`;

function printReport({ dryRun, namespaces, runs, kept, removed }: GcReport): void {
  print(`Read ${plural(runs, "workflow execution")} in ${namespaces.join(", ")}.`);
  print(`${dryRun ? "Would remove" : "Removed"} ${showCounts(removed)}, leaving ${showCounts(kept)}.`);
}

export default function gc(command: Command): void {
  command
    .summary("remove stored data that nothing needs")
    .description("Remove stored data that no retained run, schedule or cache entry needs.")
    .option("--dry-run", "count what would be removed, and remove nothing")
    .addOption(new Option("--min-age <age>", "keep whatever is younger").argParser(parseAge).default(UNIT_MS.d, "24h"))
    .option("--cache-age <age>", "also remove cache entries that are older, as in 30d", parseAge)
    .option("--forget <namespace id...>", "give up the data of a namespace that no longer exists")
    .option("--json", "print the counts as JSON")
    .action(async ({ json, minAge: minAgeMs, cacheAge: cacheAgeMs, ...options }) => {
      const { collectGarbage, openStorage } = await import("../../worker/gc/index.js");
      const report = await withService(async (service, { home, namespace, taskQueue }, { storage: where, codecs }) => {
        const storage = openStorage({ home, storage: where });
        storage.volume?.askServerOf({ service, namespace, taskQueue });
        return collectGarbage({ storage, service, namespace, codecs, minAgeMs, cacheAgeMs, ...options });
      });
      if (json) printJson(report);
      else printReport(report);
    });
}
