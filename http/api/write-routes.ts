import { z } from "zod";
import type { Delivery } from "../../client/answer.js";
import { RunError } from "../../contracts/errors.js";
import type { Json } from "../../contracts/json.js";
import { byteLength, describeValue, listChoices } from "../../contracts/text.js";
import { decodeValue, encodeValue } from "../../contracts/values.js";
import { internalWire } from "../../contracts/wire.js";
import { decide } from "../decide.js";
import { retryOptionsFor } from "../retry-options.js";
import { startOptionsFor } from "../scope.js";
import * as replies from "./replies.js";
import { type Route, route } from "./route.js";

const name = z.string().min(1);

/** Callers read values in wire form, so they may send one back as it is. */
const value = z
  .unknown()
  .overwrite((json) => {
    // This refuses what nests too deeply to be decoded.
    encodeValue(json, "input");
    return decodeValue(json as Json);
  })
  .optional();

const newRunId = name
  // This leaves room for a tenant's prefix.
  .refine((id) => byteLength(id) <= 200, "it may have at most 200 bytes")
  // A URL cannot name such a run, since it is read as a step up or across.
  .refine((id) => id !== "." && id !== "..", "it may not be one or two dots")
  .refine((id) => !id.startsWith(internalWire.systemPrefix), `ids that begin with "perdure." are Perdure's own`);

const startReplies = {
  200: { description: "The run was there already", schema: replies.started },
  201: { description: "The run has been started", schema: replies.started },
};

const answerReplies = {
  200: { description: "The run has taken the answer, or it is kept for the run", schema: replies.receipt },
  409: { description: "The run has refused the answer", schema: replies.receipt.extend(replies.failure.shape) },
};

/** A refusal is the receipt, and also an error like any other. */
function receiptResponse(delivery: Delivery): Response {
  if (delivery.outcome !== "refused") return Response.json(delivery);
  return Response.json({ ...delivery, error: { code: "refused", message: delivery.reason } }, { status: 409 });
}

const pauseRoute = (action: "pause" | "unpause", summary: string): Route =>
  route({
    operationId: `${action}Run`,
    method: "post",
    path: `/runs/:id/${action}`,
    summary,
    permission: "operate",
    input: z.strictObject({}),
    replies: { 200: { description: "What became of the request", schema: replies.pauseReceipt } },
    serve: async ({ handler, target }) => Response.json(await handler.client[action](target.runId)),
  });

export const writeRoutes: Route[] = [
  route({
    operationId: "startRun",
    method: "post",
    path: "/runs",
    summary: "Starts a run",
    permission: "start",
    input: z.strictObject({
      workflow: name,
      input: value,
      id: newRunId.optional().describe("Starting twice with one id makes one run."),
    }),
    replies: startReplies,
    async serve({ handler: { client, workflows }, identity, input: { workflow, input, id } }) {
      if (!workflows.includes(workflow)) {
        const reason = `${describeValue(workflow)} cannot be started here. Workflows: ${listChoices(workflows)}`;
        throw new RunError("unknown_workflow", reason);
      }
      const started = await client.start(workflow, input, startOptionsFor(identity, id));
      return Response.json(started, { status: started.created ? 201 : 200 });
    },
  }),
  route({
    operationId: "approve",
    method: "post",
    path: "/runs/:id/approve",
    summary: "Approves or rejects at a gate, as the caller",
    permission: "approve",
    input: z.strictObject({
      approved: z.boolean(),
      step: name.optional().describe("The gate's path. It is needed unless exactly one approval is open."),
      note: z.string().optional(),
      value: value.describe("An edit of the value that the gate shows."),
      since: name.optional().describe("The gate's own since. A later gate at that path then refuses the decision."),
    }),
    replies: answerReplies,
    serve: async ({ handler, identity, input, target }) =>
      receiptResponse(await decide(handler.context, identity, target.runId, input)),
  }),
  route({
    operationId: "resume",
    method: "post",
    path: "/runs/:id/resume",
    summary: "Sends an event to a suspend step",
    permission: "resume",
    input: z.strictObject({
      event: name,
      step: name.optional(),
      key: z.string().optional(),
      payload: value,
      id: name.optional().describe("A second event with the same id is dropped."),
    }),
    replies: answerReplies,
    serve: async ({ handler, input, target }) => receiptResponse(await handler.client.resume(target.runId, input)),
  }),
  route({
    operationId: "cancelRun",
    method: "post",
    path: "/runs/:id/cancel",
    summary: "Asks a run to stop",
    permission: "operate",
    input: z.strictObject({ reason: z.string().optional() }),
    replies: { 200: { description: "Whether the run has been asked", schema: replies.cancellation } },
    serve: async ({ handler, input, target }) => Response.json(await handler.client.cancel(target.runId, input)),
  }),
  route({
    operationId: "retryRun",
    method: "post",
    path: "/runs/:id/retry",
    summary: "Starts a run that reuses what has succeeded in a closed one",
    permission: "operate",
    input: z.strictObject({
      from: name.optional().describe("Forks the run: the step at this path runs again, and all after it."),
      failedItems: z.boolean().optional(),
      maxTotalCostUsd: z.number().min(0).optional(),
      id: newRunId.optional(),
    }),
    replies: startReplies,
    async serve({ handler, identity, input, target }) {
      const started = await handler.client.retry(target.runId, retryOptionsFor(identity, input));
      return Response.json(started, { status: started.created ? 201 : 200 });
    },
  }),
  pauseRoute("pause", "Keeps a run from starting any step"),
  pauseRoute("unpause", "Lets a paused run go on"),
];
