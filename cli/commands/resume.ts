import type { Command } from "commander";
import { withClient } from "../connect.js";
import { reportDelivery } from "../delivery.js";
import { readData } from "../input/read-data.js";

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
    .option("--json", "print only the envelope on stdout")
    .action(async (runId, event, { step, key, id, json, ...flags }) => {
      const payload = flags.payload === undefined ? undefined : await readData("--payload", flags.payload);
      await withClient(async ({ client }) => {
        const delivery = await client.resume(runId, { event, step, key, id, payload });
        await reportDelivery(client, runId, delivery, { done: "Resumed", json });
      });
    });
}
