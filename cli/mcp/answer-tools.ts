import { z } from "zod";
import type { Delivery } from "../../client/answer.js";
import { anyValue, defineMcpTool, fields, nonEmpty, runId } from "./define-tool.js";
import { FOLLOW } from "./describe-for-model.js";

const WIRE_FORM =
  'Where a Date is wanted, write {"$perdure":"Date","value":"<ISO 8601>"}, and likewise a BigInt, a Set or a Map.';

function delivered(runId: string, delivery: Delivery): object {
  if (delivery.outcome === "refused") throw new Error(`Refused: ${delivery.reason}`);
  if ("needed" in delivery) {
    return { runId, ...delivery, next: "It counts, but other people must approve too. Do not send it again." };
  }
  const next = {
    taken: FOLLOW,
    duplicate: FOLLOW,
    held: "Nothing waits for this yet, so the run keeps it. Do not send it again; workflow_status shows what is open.",
    queued: "It is kept until a worker serves the run. Do not send it again.",
  }[delivery.outcome];
  return { runId, ...delivery, next };
}

export const workflowCancel = defineMcpTool({
  name: "workflow_cancel",
  description: "Stop a run. Its steps stop, and those that can be undone are.",
  input: fields({ runId, reason: z.string().max(1_000).optional() }),
  annotations: { destructiveHint: true, idempotentHint: true },
  async run({ runId, reason }, { project: { client } }) {
    if ((await client.cancel(runId, { reason })).requested) return { runId, status: "cancelling", next: FOLLOW };
    return { runId, status: (await client.status(runId)).status, next: "It had ended already, so nothing changed." };
  },
});

// An event and a decision are different messages to a run, and an approval takes no event, whatever its payload.
export const workflowResume = defineMcpTool({
  name: "workflow_resume",
  description: "Send an event to a run that waits for one. This cannot answer an approval.",
  input: fields({
    runId,
    event: nonEmpty.describe('One of the gate\'s "on".'),
    payload: anyValue.optional().describe(WIRE_FORM),
    step: nonEmpty.optional().describe("The gate's path, when several wait for the event."),
    key: nonEmpty.optional().describe("The gate's key, if it has one."),
    id: nonEmpty.optional().describe("A second event with the same id is dropped."),
  }),
  run: async ({ runId, ...event }, { project }) => delivered(runId, await project.client.resume(runId, event)),
});

export const workflowApprove = defineMcpTool({
  name: "workflow_approve",
  description: "Approve or reject at a run's approval gate.",
  input: fields({
    runId,
    approved: z.boolean(),
    step: nonEmpty.optional().describe("The gate's path. Needed when several are open."),
    note: z.string().optional(),
    value: anyValue.optional().describe(`An edit of the gate's value. ${WIRE_FORM}`),
  }),
  annotations: { destructiveHint: true },
  // The decision is recorded as made by "mcp", so a gate that lists its approvers refuses it unless it lists "mcp",
  // and a model counts as one person toward a quorum.
  run: async ({ runId, ...decision }, { project }) =>
    delivered(runId, await project.client.approve(runId, { ...decision, who: "mcp" })),
});
