import type { Command } from "commander";
import type { RunSummary } from "../../client/list.js";
import { clip } from "../../contracts/text.js";
import { withClient } from "../connect.js";
import { note, oneLine, print, printJson } from "../print.js";
import { addFilterFlags, filterOf, parseCount, readRuns } from "../run-filter.js";
import { style } from "../style.js";
import { table } from "../table.js";
import { elapsed, localTime, styledStatus, tagsText } from "../view/format.js";

export default function list(command: Command): void {
  addFilterFlags(command)
    .summary("list runs")
    .description("List the task queue's runs: the open ones first, then the latest to end.")
    .option("-n, --limit <count>", "the most runs to list", parseCount, 50)
    .option("--json", "print only the list on stdout")
    .action((flags) =>
      withClient(async ({ context, server }) => {
        const filter = filterOf(flags);
        const { runs, cursor } = await readRuns(context, filter, { limit: flags.limit });
        const heading = [
          "RUN",
          "WORKFLOW",
          "STATUS",
          "STARTED",
          "TIME",
          ...(runs.some(({ tags }) => tagsText(tags)) ? ["TAGS"] : []),
        ].map(style.dim);
        if (flags.json) printJson(runs);
        else if (runs.length > 0) print(table([heading, ...runs.map(row)]).join("\n"));
        else note(`No ${filter ? "such " : ""}runs on the task queue "${server.taskQueue}".`);
        for (const { task_failure: failure } of flags.json ? [] : runs)
          if (failure) note(`${style.yellow("!")} ${oneLine(`${failure.run_id}: ${clip(failure.message, 300)}`)}`);
        if (cursor !== undefined) note(style.dim("There may be more. Raise --limit to see them."));
      }),
    );
}

function row(run: RunSummary): string[] {
  const details = [run.status_detail, run.last_status].filter(Boolean).join(", ");
  const status = styledStatus(run.status) + (details ? style.dim(` (${details})`) : "");
  const tags = tagsText(run.tags);
  return [
    run.run_id,
    run.workflow_id,
    status,
    localTime(run.started_at),
    elapsed(run),
    ...(tags ? [clip(tags, 100)] : []),
  ];
}
