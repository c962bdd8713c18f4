import type { Command } from "commander";
import { readSettings } from "../../client/find-server.js";
import { listChoices } from "../../contracts/text.js";
import { UsageError } from "../exit.js";
import { note, print } from "../print.js";
import { parseDollars } from "../run-flags.js";
import { style } from "../style.js";
import { table } from "../table.js";

const ADAPTER_CAP_USD = 0.05;

async function checkPaths(paths: string[], strict = false): Promise<void> {
  const { checkProject } = await import("../../worker/project/check-project.js");
  const { workflows, warnings } = await checkProject(paths, readSettings().home);
  if (workflows.length === 0) {
    throw new UsageError(
      `no workflow found in ${listChoices(paths)}. Name a WORKFLOW.md, or a module that exports one.`,
    );
  }
  for (const warning of warnings) note(`${style.yellow("warning:")} ${warning}`);
  if (strict && warnings.length > 0) throw new UsageError("--strict allows no warning.");
  for (const line of table(workflows.map(({ id, file }) => [style.green("ok"), id, style.dim(file)]))) print(line);
}

export default function check(command: Command): void {
  command
    .summary("validate manifests and modules, or try a model")
    .description(
      "Load manifests and modules as a worker would, and list their errors. With --adapter, make a few small calls " +
        "of a model, and report each. It needs no server.",
    )
    .argument("[paths...]", "files or folders, with the modules that define the drivers")
    .option("--strict", "fail on warnings too")
    .option("--adapter <name>", "a model to call, such as anthropic/claude-haiku-4-5")
    .option("--max-cost <usd>", `the most that those calls may cost (default: ${ADAPTER_CAP_USD})`, parseDollars)
    .action(async (paths, { strict, adapter, maxCost }) => {
      if (adapter === undefined) {
        if (paths.length === 0) throw new UsageError("name the files or folders to check, or a model with --adapter.");
        if (maxCost !== undefined) throw new UsageError("--max-cost needs --adapter: nothing else costs money.");
      }
      if (paths.length > 0) await checkPaths(paths, strict);
      if (adapter === undefined) return;
      const { checkAdapter } = await import("../check-adapter.js");
      await checkAdapter(adapter, { maxCost, cap: ADAPTER_CAP_USD });
    });
}
