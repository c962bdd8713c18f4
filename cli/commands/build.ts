import type { Command } from "commander";
import { readSettings } from "../../client/find-server.js";
import { listChoices } from "../../contracts/text.js";
import { print, printJson } from "../print.js";
import { table } from "../table.js";

export default function build(command: Command): void {
  command
    .summary("compile a project, to ship no sources")
    .description("Compile workflows, drivers and the config into a folder that `perdure worker` serves.")
    .argument("<paths...>", "files or folders that export workflows and drivers")
    .option("--out <folder>", "where to write the build", "dist/perdure")
    .option("--config <file>", "the config to include (default: perdure.config.ts)")
    .option("--json", "print the summary as JSON")
    .action(async (paths, { out, config, json }) => {
      const { build } = await import("../../worker/build/build.js");
      const summary = await build({ paths, out, home: readSettings().home, configFile: config });
      if (json) return printJson(summary);
      const rows = [
        ["built", out],
        ["version", summary.version ?? "none"],
        ["workflows", listChoices(summary.workflows)],
        ["drivers", listChoices(summary.drivers)],
        ["needs", summary.packages.join(", ")],
      ];
      for (const line of table(rows)) print(line);
    });
}
