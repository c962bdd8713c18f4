import type { Command } from "commander";
import { readSettings } from "../../client/find-server.js";
import { listChoices } from "../../contracts/text.js";
import { UsageError } from "../exit.js";
import { note, print } from "../print.js";
import { style } from "../style.js";
import { table } from "../table.js";

export default function check(command: Command): void {
  command
    .summary("validate manifests and modules")
    .description("Load manifests and modules as a worker would, and list their errors. It needs no server.")
    .argument("<paths...>", "files or folders, with the modules that define the drivers")
    .option("--strict", "fail on warnings too")
    .action(async (paths, { strict }) => {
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
    });
}
