import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Command } from "commander";
import { readConnectConfig, readSettings, SERVER_FOLDER } from "../../client/find-server.js";
import { messageOf } from "../../contracts/errors.js";
import type { Submitter } from "../../contracts/graphs/settlement.js";
import { listChoices } from "../../contracts/text.js";
import { UsageError } from "../exit.js";
import { note, oneLine, print, printJson, reserveStdout } from "../print.js";
import type { Finding } from "../reconcile-store.js";
import { style } from "../style.js";
import { table } from "../table.js";
import { localTime } from "../view/format.js";

async function chooseStores(only: string | undefined): Promise<[string, Submitter][]> {
  const { loadConfig } = await import("../../worker/config.js");
  const { submitters = {} } = await loadConfig();
  const chosen = Object.entries(submitters).filter(([name]) => only === undefined || name === only);
  if (chosen.length > 0) return chosen;
  throw new UsageError(
    only === undefined
      ? 'there are no stores to reconcile. List them under "submitters" in perdure.config.ts.'
      : `there is no store ${JSON.stringify(only)}. Stores: ${listChoices(Object.keys(submitters))}.`,
  );
}

/** For each problem: the submitter's status as it is found, what `--apply` makes of it, and what the reader is told. */
const wording: Record<Finding["problem"], [found: string, applied: string, explanation: string]> = {
  abandoned: ["Running", "Failed", "Running: it had not parked when its graph gave up waiting. --apply fails it."],
  left_paused: ["Paused", "woken", "Paused: it has overwritten its waking, or parked late. --apply wakes it again."],
  graph_terminated: ["unsettled", "settled", "Unsettled: its graph was terminated. --apply settles that as cancelled."],
};

function printFindings(findings: Finding[], apply: boolean): void {
  const heading = ["STORE", "SUBMITTER", "GRAPH", "SETTLED", "STATUS"].map(style.dim);
  const rows = findings.map(({ store, submitter_id, graph_id, settled_at, problem, applied }) => {
    const status = apply && !applied && problem === "abandoned" ? "moved on" : wording[problem][applied ? 1 : 0];
    return [store, submitter_id, graph_id, localTime(settled_at), status];
  });
  print(table([heading, ...rows]).join("\n"));
  if (!apply) for (const problem of new Set(findings.map((each) => each.problem))) note(wording[problem][2]);
}

/** The embedded server is used if the project has one. A first one would know of no graph, and so mislead. */
function hasServer(): boolean {
  return Boolean(readConnectConfig().connectionOptions.address) || existsSync(join(readSettings().home, SERVER_FOLDER));
}

export default function reconcile(command: Command): void {
  command
    .summary("find submitters that their graphs have left waiting")
    .description(
      "List the submitters, in the config's stores, that are still Running or Paused after their graph has ended.",
    )
    .option("--apply", "fail those that are Running, wake those that are Paused, and record why")
    .option("--store <name>", "only this store")
    .option("--json", "print only the list on stdout")
    .action(async ({ apply = false, store: only, json }) => {
      reserveStdout();
      const stores = await chooseStores(only);
      const { reconcilePaused, reconcileRunning } = await import("../reconcile-store.js");
      const findings: Finding[] = [];
      async function inEachStore(find: (store: string, submitter: Submitter) => AsyncIterable<Finding>): Promise<void> {
        for (const [store, submitter] of stores) {
          try {
            for await (const finding of find(store, submitter)) findings.push(finding);
          } catch (error) {
            // One store that is down must not hide what was done in the others.
            note(oneLine(`The store "${store}" could not be reconciled: ${messageOf(error)}`));
            process.exitCode = 1;
          }
        }
      }

      try {
        if (!hasServer()) throw new Error("no Temporal server is set");
        const { withClient } = await import("../connect.js");
        await withClient(async ({ context }) => {
          await context.call(() => context.temporal.workflowService.getSystemInfo({}));
          await inEachStore((store, submitter) => reconcilePaused(context, store, submitter, apply));
        });
      } catch (error) {
        note(oneLine(`Terminated graphs and Paused submitters were not looked for: ${messageOf(error)}`));
      }
      await inEachStore((store, submitter) => reconcileRunning(store, submitter, apply));

      if (json) printJson(findings);
      else if (findings.length > 0) printFindings(findings, apply);
      else if (!process.exitCode) note("No submitter is abandoned.");
    });
}
