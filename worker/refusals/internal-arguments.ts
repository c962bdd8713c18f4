// The workflows of a run, the ledger, the limiter and the semaphore trust what Perdure's own code sends them: a wrong argument would
// fail their every task, or spoil their sums. So the worker checks these shapes, for every bundle, when a client is the
// sender. They list only what the receiver relies on, and allow more, since messages may gain fields.

import { z } from "zod";
import { ledgerWire } from "../../contracts/agents/budget.js";
import { PERIODS } from "../../contracts/agents/periods.js";
import { limiterWire } from "../../contracts/limiter.js";
import { semaphoreWire } from "../../contracts/semaphore.js";
import { clip } from "../../contracts/text.js";
import { upgradeWire } from "../../contracts/upgrade.js";
import { internalWire } from "../../contracts/wire.js";

const id = z.string().min(1).max(1_000);
const amount = z.number().nonnegative();
const count = z.int().nonnegative();
const spend = z.object({ nanoUsd: amount, usage: z.record(z.string(), amount) });
const failure = z.object({ code: z.string(), message: z.string() });
const progress = z.object({
  counts: z.record(z.string(), count).optional(),
  spend: spend.optional(),
  budgetStop: failure.optional(),
});
const answer = z.object({ kind: z.enum(["approval", "suspend"]), step: z.string().optional() });
const gate = z.object({
  step: z.string(),
  kind: answer.shape.kind,
  run_id: id,
  since: z.string(),
  prompt: z.string().optional(),
  approvers: z.array(z.string()).optional(),
  on: z.array(z.string()).optional(),
});
const shortfall = z.object({ step: z.string(), spent_usd: amount, cap_usd: amount, needed_usd: amount.optional() });
const list = z.array(z.object({}));
const result = z.object({
  logs: list,
  artifact_refs: list,
  evidence_refs: list,
  steps: list,
  metadata: z.object({}),
  outcome: z.object({ status: z.string(), progress }),
});

const ofType = <Fields extends z.ZodRawShape>(type: string, fields: Fields) =>
  z.object({ type: z.literal(type), ...fields });

const verdict = z.union([z.object({ grantedAt: amount }), z.object({ supersededBy: id })]);

const runMessage = z.discriminatedUnion("type", [
  ofType("progress", { from: id, progress, slots: count.optional() }),
  ofType("failing", { from: id, error: failure }),
  ofType("result", { from: id, result }),
  ofType("slots", { slots: count }),
  ofType("pause", { paused: z.boolean() }),
  ofType("hold", { held: z.boolean() }),
  ofType("opened", { key: z.string(), gate, lineage: z.array(id) }),
  ofType("closed", { key: z.string() }),
  ofType("refused", { ...answer.shape, reason: z.string() }),
  ofType("lost", { runId: id }),
  ofType("forwarded", { answer }),
  ofType("passed", { path: z.string() }),
  ofType("answer", { key: z.string(), ticket: count, answer }),
  ofType("verdict", { key: z.string(), ticket: id, verdict }),
  ofType("capped", { runId: id, shortfall: shortfall.optional() }),
  ofType("cap", { cap: z.object({ usd: amount }).optional(), error: failure.optional() }),
  ofType("launched", { runId: id, label: z.string() }),
  ofType("graph", { graphId: id, status: z.string(), spend: spend.optional() }),
]);

const limit = { cap: amount.optional(), per: z.enum(PERIODS).optional() };

const ledgerEntry = z.discriminatedUnion("type", [
  ofType("reserve", { id, most: amount, least: amount, forMs: amount, ...limit }),
  ofType("settle", { id, cost: amount.optional() }),
  ofType("check", limit),
]);

const ledgerState = z.object({
  cap: amount,
  spent: amount,
  open: z.array(z.tuple([id, z.object({ amount, until: amount })])),
  settled: z.array(z.tuple([id, amount])),
});

/** No worker runs nearly this many calls, and the limiter's answer has an entry for each. */
const calls = count.max(100_000);

const limiterReport = z.object({
  holder: id,
  serial: count,
  limits: z.object({ concurrency: amount.optional(), ratePerSecond: amount.optional() }),
  holds: calls,
  wants: calls,
});

const claim = z.object({
  ticket: id,
  workflow: z.object({ workflowId: id }),
  limit: z.int().positive().optional(),
  gapMs: amount.optional(),
  startedAt: amount.optional(),
  debounce: z.object({ ms: amount, maxMs: amount.optional() }).optional(),
  holding: z.array(z.string()).optional(),
});

const paths = z.array(z.string());

const upgradeRequest = z.discriminatedUnion("type", [
  z.object({ type: z.enum(["hold", "release"]), token: id }),
  ofType("commit", {
    token: id,
    revision: count,
    follows: z.object({
      journal: id,
      reach: z.array(z.tuple([z.string(), z.number()])).optional(),
      upgrade: z.object({ number: count, accepted: paths }),
    }),
    gone: paths,
    changed: paths,
    claims: z.array(z.object({ path: z.string(), key: z.string(), claim })),
    gathered: z.object({ logs: list, artifacts: list, evidence: list, spend: spend.optional() }),
  }),
]);

const shapes = new Map<string, z.ZodType>([
  [internalWire.message, z.array(runMessage)],
  [upgradeWire.request, upgradeRequest],
  [ledgerWire.post, z.array(ledgerEntry)],
  [ledgerWire.open, z.object({ id, runId: id, state: ledgerState }).nullish()],
  [ledgerWire.hold, z.array(id)],
  [limiterWire.report, limiterReport],
  [semaphoreWire.post, z.array(z.union([z.strictObject({ claim }), z.strictObject({ release: id })]))],
]);

/** Returns what is wrong with the argument of one of Perdure's own signals or updates, if it is one and anything is. */
export function nonsenseIn(name: string, argument: unknown): string | undefined {
  const [issue] = shapes.get(name)?.safeParse(argument).error?.issues ?? [];
  if (issue === undefined) return undefined;
  const where = ["argument", ...issue.path].join(".");
  return clip(`it is for Perdure's own use, and its ${where} is wrong: ${issue.message}`, 500);
}
