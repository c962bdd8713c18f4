import { type Command, InvalidArgumentError } from "commander";
import type { Client } from "../../client/create-client.js";
import type { ListOptions, RunList, RunSummary } from "../../client/list.js";
import { clip } from "../../contracts/text.js";
import { withClient } from "../connect.js";
import { note, oneLine, print, printJson } from "../print.js";
import { style } from "../style.js";
import { table } from "../table.js";
import { elapsed, localTime, styledStatus } from "../view/format.js";

function wholeNumber(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number, 1 or more.");
}

export default function list(command: Command): void {
  command
    .summary("list runs")
    .description("List the task queue's runs: the open ones first, then the latest to end.")
    .option("-s, --status <status>", "only runs with this status, such as approval_required or failed")
    .option("-w, --workflow <id>", "only runs of this workflow")
    .option("-n, --limit <count>", "the most runs to list", wholeNumber, 50)
    .option("--json", "print only the list on stdout")
    .action((flags) =>
      withClient(async ({ client, server }) => {
        const { runs, cursor } = await readPages(client, flags.limit, flags as ListOptions);
        const heading = ["RUN", "WORKFLOW", "STATUS", "STARTED", "TIME"].map(style.dim);
        if (flags.json) printJson(runs);
        else if (runs.length > 0) print(table([heading, ...runs.map(row)]).join("\n"));
        else note(`No ${flags.status || flags.workflow ? "such " : ""}runs on the task queue "${server.taskQueue}".`);
        for (const { task_failure: failure } of flags.json ? [] : runs)
          if (failure) note(`${style.yellow("!")} ${oneLine(`${failure.run_id}: ${clip(failure.message, 300)}`)}`);
        if (cursor !== undefined) note(style.dim("There may be more. Raise --limit to see them."));
      }),
    );
}

/** One call to the client lists at most 1,000 runs, and `--limit` may be higher. */
async function readPages(client: Client, limit: number, { workflow, status }: ListOptions): Promise<RunList> {
  const runs: RunSummary[] = [];
  let cursor: string | undefined;
  do {
    const page = await client.list({ workflow, status, cursor, limit: Math.min(limit - runs.length, 1000) });
    runs.push(...page.runs);
    cursor = page.cursor;
  } while (cursor !== undefined && runs.length < limit);
  return { runs, cursor };
}

function row(run: RunSummary): string[] {
  const details = [run.status_detail, run.last_status].filter(Boolean).join(", ");
  const status = styledStatus(run.status) + (details ? style.dim(` (${details})`) : "");
  return [run.run_id, run.workflow_id, status, localTime(run.started_at), elapsed(run)];
}
