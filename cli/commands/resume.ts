import type { Command } from "commander";
import type { OrStart } from "../../client/resume.js";
import { withClient } from "../connect.js";
import { reportDelivery } from "../delivery.js";
import { UsageError } from "../exit.js";
import { readData } from "../input/read-data.js";
import { note, oneLine } from "../print.js";
import { addRunOptionFlags, type RunFlags, readInput, runOptionsOf } from "../run-flags.js";

async function orStartOf(flags: RunFlags & { orStart?: string; payload?: string }): Promise<OrStart | undefined> {
  const { orStart: workflow, input, payload } = flags;
  const options = runOptionsOf(flags);
  if (input === "-" && payload === "-")
    throw new UsageError("only one of --input and --payload can be read from stdin.");
  if (workflow !== undefined) return { workflow, input: await readInput(flags), ...options };
  if (input === undefined && Object.keys(options).length === 0) return undefined;
  throw new UsageError("--input and a run's options are for the run that --or-start <workflow> starts.");
}

export default function resume(command: Command): void {
  command
    .summary("send an event to a suspended run")
    .description("Send an event to a `suspend` step. One that comes early is kept until the step is reached.")
    .argument("<run>", "the run's id")
    .argument("<event>", "the event's name")
    .option("--payload <json|@file|->", "the event's payload")
    .option("--step <path>", "the step (default: the one that has waited longest for this event)")
    .option("--key <key>", "the key that the step waits for")
    .option("--id <id>", "the event's id; a second event with the same id is dropped")
    .option("--or-start <workflow>", "if there is no such run, start one of this workflow with the event")
    .option("-i, --input <json|@file|->", "with --or-start: the run's input (default: {})")
    .option("--json", "print only the envelope on stdout")
    .action(async (runId, event, { step, key, id, json, ...flags }) => {
      const orStart = await orStartOf(flags);
      const payload = flags.payload === undefined ? undefined : await readData("--payload", flags.payload);
      await withClient(async ({ client }) => {
        const delivery = await client.resume(runId, { event, step, key, id, payload, orStart });
        if (delivery.created) note(`Started the run ${oneLine(runId)}.`);
        await reportDelivery(client, runId, delivery, { done: "Resumed", json });
      });
    });
  addRunOptionFlags(command);
}
