import { type Command, Option } from "commander";
import type { Schedule, ScheduleOptions } from "../../client/index.js";
import type { Schedules } from "../../client/schedules/schedules.js";
import { overlaps } from "../../contracts/schedules.js";
import { listChoices } from "../../contracts/text.js";
import { withClient } from "../connect.js";
import { exitCodes } from "../exit.js";
import { note, oneLine, print, printJson } from "../print.js";
import { addRunOptionFlags, type RunFlags, readInput, runOptionsOf } from "../run-flags.js";
import { shellCommand } from "../shell.js";
import { style } from "../style.js";
import { table } from "../table.js";
import { localTime } from "../view/format.js";

type Flags = { json?: boolean; note?: string };

export default function schedule(command: Command): void {
  command.summary("start runs at set times").description("Start runs at set times, with Temporal's schedules.");
  addRunOptionFlags(command.command("create"))
    .description("create a schedule, and print its id")
    .argument("<workflow>", "the workflow's id")
    .requiredOption("--cron <line>", 'five fields, as in "30 6 * * FRI"; or @daily, or "@every 90s"')
    .option("--time-zone <name>", "an IANA name, such as America/Toronto (default: UTC)")
    .option("-i, --input <json|@file|->", "each run's input: JSON, a JSON or YAML file, or stdin (default: {})")
    .option("--id <schedule>", "the schedule's id, with which its runs' ids begin (default: the workflow's)")
    .addOption(new Option("--overlap <policy>", "when the last run is still open").choices(overlaps).default("skip"))
    .option("--paused", "start no run until it is unpaused or triggered")
    .action(create);
  command.command("list").description("list the task queue's schedules").action(list);

  const about = (name: string, description: string): Command<[string]> =>
    command.command(name).description(description).argument("<schedule>", "the schedule's id");
  about("pause", "start no more runs; those that are open go on")
    .option("--note <text>", "why")
    .action(setPaused("pause", "Paused"));
  about("unpause", "start runs again, from the next time that one is due")
    .option("--note <text>", "why")
    .action(setPaused("unpause", "Unpaused"));
  about("trigger", "start a run now, if the overlap policy allows, and print its id").action(trigger);
  about("delete", "delete a schedule; its open runs go on").action(remove);
  for (const each of command.commands) each.option("--json", "print only JSON on stdout");
}

async function change(done: string, flags: Flags, act: (schedules: Schedules) => Promise<Schedule>): Promise<Schedule> {
  const changed = await withClient(({ client }) => act(client.schedules));
  const next = changed.next_at === undefined ? "" : ` Its next run is due at ${localTime(changed.next_at)}.`;
  if (flags.json) printJson(changed);
  else note(`${done} the schedule ${JSON.stringify(changed.id)}.${next}`);
  return changed;
}

function setPaused(method: "pause" | "unpause", done: string): (id: string, flags: Flags) => Promise<void> {
  return async (id, flags) =>
    void (await change(done, flags, (schedules) => schedules[method](id, { note: flags.note })));
}

async function create(
  workflow: string,
  flags: RunFlags & Pick<ScheduleOptions, "cron" | "timeZone" | "overlap" | "paused">,
): Promise<void> {
  const { id, cron, timeZone, overlap, paused } = flags;
  const options = { workflow, id, cron, timeZone, overlap, paused, ...runOptionsOf(flags) };
  const input = await readInput(flags);
  const created = await change("Created", flags, (schedules) => schedules.create({ ...options, input }));
  if (!flags.json) print(oneLine(created.id));
}

async function remove(id: string, flags: Flags): Promise<void> {
  const { source } = await change("Deleted", flags, (schedules) => schedules.delete(id));
  if (source === "manifest") note("The next worker to start creates it again, unless its manifest drops the trigger.");
}

async function trigger(id: string, { json }: Flags): Promise<void> {
  const triggered = await withClient(({ client }) => client.schedules.trigger(id));
  if (triggered.outcome === "skipped") process.exitCode = exitCodes.failed;
  if (json) return printJson(triggered);
  if (triggered.outcome === "started") {
    print(oneLine(triggered.runId));
    return note(style.dim(`Follow it with: ${shellCommand("status", [triggered.runId], { watch: true })}`));
  }
  const open = oneLine(`Its open runs: ${listChoices(triggered.open)}.`);
  if (triggered.outcome === "skipped") note(`No run was started, as the schedule's overlap policy says. ${open}`);
  else note(`The run has not started yet, and waits for its turn. ${open}`);
}

function row({ id, workflow_id, cron, time_zone, paused, note, next_at, last_run_id, skipped }: Schedule): string[] {
  const next = paused ? style.yellow(note && note !== "paused" ? `paused: ${note}` : "paused") : undefined;
  const when = `${cron || "(no cron line)"}${cron.startsWith("@every") ? "" : ` ${style.dim(time_zone)}`}`;
  return [id, workflow_id, when, next ?? (next_at ? localTime(next_at) : ""), String(skipped), last_run_id ?? ""];
}

function list({ json }: Flags): Promise<void> {
  return withClient(async ({ client, server }) => {
    const schedules = await client.schedules.list();
    const heading = ["SCHEDULE", "WORKFLOW", "WHEN", "NEXT", "SKIPPED", "LAST RUN"].map(style.dim);
    if (json) printJson(schedules);
    else if (schedules.length > 0) print(table([heading, ...schedules.map(row)]).join("\n"));
    else note(`No schedules on the task queue "${server.taskQueue}".`);
    for (const { id, warning } of schedules) if (warning) note(`${style.yellow("!")} ${oneLine(id)}: ${warning}`);
  });
}
