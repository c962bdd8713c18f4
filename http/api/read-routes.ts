import { z } from "zod";
import type { ListOptions } from "../../client/list.js";
import { pending } from "../../client/pending/pending.js";
import { readCursor } from "../../client/stream/cursor.js";
import type { PendingGate } from "../../contracts/gates.js";
import type { Tags } from "../../contracts/tags.js";
import { mayDecide } from "../decide.js";
import { tagFilterFor } from "../scope.js";
import { envelopeInWireForm } from "../wire-form.js";
import { eventStream } from "./event-stream.js";
import * as replies from "./replies.js";
import { type Route, route } from "./route.js";

const name = z.string().min(1);

const tagsOf = (pairs: string[] = []): Tags => Object.fromEntries(pairs.map((pair) => pair.split(/=(.*)/s, 2)));

const filters = {
  workflow: name.optional(),
  tag: z
    .array(z.string().regex(/^[^=]+=/, "it must be name=value"))
    .refine((pairs) => Object.keys(tagsOf(pairs)).length === new Set(pairs).size, "a tag may have only one value")
    .optional()
    .describe("name=value. Only the runs that have all these tags."),
  limit: z.coerce.number().int().min(1).max(1000).optional().describe("Default: 50."),
  cursor: name.optional().describe("The cursor of the previous page."),
};

export const readRoutes: Route[] = [
  route({
    operationId: "listRuns",
    method: "get",
    path: "/runs",
    summary: "Lists runs: open ones first, then the latest to end",
    permission: "read",
    input: z.strictObject({
      ...filters,
      status: name.optional().describe("A run's status, or paused."),
      since: z.iso
        .datetime({ offset: true, error: 'it must be a time such as 2030-01-01T00:00:00Z, with any "+" as %2B' })
        .optional()
        .describe("Only the runs that started then or later."),
    }),
    replies: { 200: { description: "A page of runs", schema: replies.runList } },
    async serve({ c, handler, identity, input: { tag, since, ...rest } }) {
      const options = { ...rest, tags: tagFilterFor(identity, tagsOf(tag)), since: since && new Date(since) };
      return c.json(await handler.client.list(options as ListOptions));
    },
  }),
  route({
    operationId: "getRun",
    method: "get",
    path: "/runs/:id",
    summary: "Gives a run's envelope as it is now",
    permission: "read",
    input: z.strictObject({}),
    replies: { 200: { description: "The envelope", schema: replies.envelope } },
    serve: async ({ handler, target }) => Response.json(envelopeInWireForm(await handler.events.status(target.runId))),
  }),
  route({
    operationId: "streamEvents",
    method: "get",
    path: "/runs/:id/events",
    summary: "Follows a run's events until it ends",
    permission: "read",
    input: z.strictObject({
      cursor: name.optional().describe("The id of the last event that you have. The header Last-Event-ID beats it."),
      from: z.enum(["start", "now"]).optional().describe("Where to start without a cursor. Default: start."),
      include: z
        .string()
        .regex(/^(tools|reasoning)(,(tools|reasoning))?$/, 'it must be "tools", "reasoning" or "tools,reasoning"')
        .optional(),
    }),
    replies: {
      200: { description: "Each event's JSON, with its cursor as the id", mediaType: "text/event-stream" },
      204: { description: "The cursor is that of the run's last event" },
    },
    serve({ c, handler, input, target: { runId, run } }) {
      const cursor = c.req.header("last-event-id") || input.cursor;
      // This status alone keeps an `EventSource` from connecting again.
      if (readCursor(run, cursor).position === null) return c.body(null, 204);
      const include = input.include?.split(",") as ("tools" | "reasoning")[] | undefined;
      return eventStream((signal) => handler.events.batches(runId, { cursor, from: input.from, include, signal }));
    },
  }),
  route({
    operationId: "getTranscript",
    method: "get",
    path: "/runs/:id/transcript",
    summary: "Gives an agent step's conversation",
    permission: "read",
    input: z.strictObject({ step: name.describe("The agent step's path.") }),
    replies: { 200: { description: "The transcript", schema: replies.transcript } },
    serve: async ({ handler, input, target }) =>
      Response.json(await handler.client.transcript(target.runId, input.step)),
  }),
  route({
    operationId: "listPending",
    method: "get",
    path: "/pending",
    summary: "Lists open gates",
    permission: "read",
    input: z.strictObject({
      ...filters,
      approver: name.optional().describe("Only the approvals that this name or role may decide."),
      mine: z.enum(["true", "false"]).optional().describe("Only the approvals that the caller may decide."),
    }),
    replies: {
      200: { description: "A page of gates, which may be short and have a next", schema: replies.pendingList },
    },
    async serve({ handler: { context }, identity, input: { tag, mine, ...rest } }) {
      const options = { ...rest, tags: tagFilterFor(identity, tagsOf(tag)) };
      const accepts = mine === "true" ? (gate: PendingGate) => mayDecide(identity, gate) : undefined;
      return Response.json(await context.call(() => pending(context, options, { accepts })));
    },
  }),
];
