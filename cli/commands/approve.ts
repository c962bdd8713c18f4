import type { Command } from "commander";
import { withClient } from "../connect.js";
import { reportDelivery } from "../delivery.js";
import { checkEdit } from "../input/check-edit.js";
import { readData } from "../input/read-data.js";

export default function approve(command: Command): void {
  command
    .summary("approve or reject at a gate")
    .description("Approve or reject at a gate, and say whether the run took the decision.")
    .argument("<run>", "the run's id")
    .option("--step <path>", "the gate; needed unless exactly one approval is open")
    .option("--reject", "reject instead of approving")
    .option("--who <name>", "who decides; needed where the gate lists approvers, excludes anyone or has a quorum")
    .option("--role <role>", "the role in which they decide")
    .option("--note <text>", "why")
    .option("--value <json|@file|->", "an edit of the value that the gate shows")
    .option("--json", "print only the envelope on stdout")
    .action(async (runId, { reject, json, step, who, role, note, ...flags }) => {
      const value =
        flags.value === undefined ? undefined : checkEdit("--value", await readData("--value", flags.value));
      await withClient(async ({ client }) => {
        const delivery = await client.approve(runId, { approved: !reject, step, who, role, note, value });
        await reportDelivery(client, runId, delivery, { done: reject ? "Rejected" : "Approved", json });
      });
    });
}
