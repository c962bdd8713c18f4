import { type Command, InvalidArgumentError } from "commander";
import type { Client } from "../../client/create-client.js";
import type { OpenGate, PendingList, PendingOptions, UnreadRun } from "../../client/pending/pending.js";
import { listChoices } from "../../contracts/text.js";
import { withClient } from "../connect.js";
import { exitCodes } from "../exit.js";
import { note, oneLine, print, printJson } from "../print.js";
import { parseTag } from "../run-flags.js";
import { shellCommand } from "../shell.js";
import { style } from "../style.js";
import { facts, localTime, plural } from "../view/format.js";
import { answerCommand, gateLines } from "../view/gate-lines.js";

type Options = PendingOptions & { limit: number };

const whyUnread: Record<UnreadRun["reason"], string> = {
  no_worker: "could not be asked for gates, because no worker serves them. Start one with `dev` or `worker`.",
  task_failing: "could not be asked for gates, because their worker fails to run their code. See its log.",
  too_many_gates: "hold more gates than a run lists. The rest appear as these are answered.",
};

function pageSize(text: string): number {
  if (/^([1-9]\d{0,2}|1000)$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number from 1 to 1000.");
}

export default function pending(command: Command): void {
  command
    .summary("list the open gates of all runs")
    .description("List the open gates of the task queue's runs, each with the command that answers it.")
    .option("-w, --workflow <id>", "only the gates of this workflow's runs")
    .option("--tag <name=value>", "only the gates of runs with this tag; repeat it for more", parseTag)
    .option("--approver <name>", "only the approvals that this name or role may decide")
    .option("-n, --limit <count>", "the most gates to list", pageSize, 50)
    .option("--cursor <cursor>", "go on from where an earlier list ended")
    .option("--json", "print only { gates, unread, cursor } on stdout")
    .action(({ json, tag: tags, ...options }) =>
      withClient(async ({ client, server }) => {
        const { gates, unread, cursor } = await fillPage(client, { ...options, tags });
        const { workflow, approver } = options;
        if (json) printJson({ gates, unread, cursor });
        else if (gates.length > 0) print(gates.map((gate) => describe(gate, approver)).join("\n\n"));
        else if (unread.length === 0) {
          note(`No ${workflow || approver || tags ? "such " : ""}open gates on the task queue "${server.taskQueue}".`);
        }
        noteUnread(unread);
        if (cursor === undefined || json) return;
        const tag = Object.entries(tags ?? {}).map((entry) => entry.join("="));
        const flags = { workflow, tag, approver, limit: String(options.limit), cursor };
        note(style.dim(`\nThere may be more: ${shellCommand("pending", [], flags)}`));
      }),
    );
}

async function fillPage(client: Client, options: Options): Promise<PendingList> {
  const all: PendingList = { gates: [], unread: [], cursor: options.cursor };
  do {
    const page = await client.pending({ ...options, cursor: all.cursor, limit: options.limit - all.gates.length });
    all.gates.push(...page.gates);
    all.unread.push(...page.unread);
    all.cursor = page.cursor;
  } while (all.cursor !== undefined && all.gates.length < options.limit);
  return all;
}

function describe(gate: OpenGate, approver: string | undefined): string {
  const { id, workflow } = gate.run;
  const heading = oneLine(`${style.bold(id)}  ${style.dim(facts(workflow, `since ${localTime(gate.since)}`))}`);
  const answer = answerCommand(id, gate, approver);
  return [heading, ...gateLines(gate), `  ${style.cyan(answer)}`].join("\n");
}

/** Names the runs whose gates could not be read, and fails, so that a script does not conclude that they have none. */
function noteUnread(unread: UnreadRun[]): void {
  for (const [reason, why] of Object.entries(whyUnread)) {
    const runs = unread.filter((each) => each.reason === reason);
    if (runs.length === 0) continue;
    const named = runs.map(({ run, last_status: last }) => (last ? `${run.id} (last ${last})` : run.id));
    note(
      `\n${style.yellow("!")} These runs ${why}\n  ${plural(runs.length, "run")}: ${oneLine(listChoices(named, 10))}`,
    );
    if (reason !== "too_many_gates") process.exitCode = exitCodes.failed;
  }
}
