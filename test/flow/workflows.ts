import { defineTool, ToolError } from "perdure";
import { z } from "zod";
import { compute, each, flow, gate, probe, sub } from "../engine/fixtures/probe.js";

export const race = (branches: Record<string, any[]>, fields: object = {}): any => ({
  kind: "race",
  id: "race",
  branches: Object.entries(branches).map(([id, steps]) => ({ id, steps })),
  ...fields,
});
export const on = (event: string, fields: object = {}): any => ({ kind: "suspend", id: event, on: [event], ...fields });
export const nap = (id: string, durationMs: number): any => ({ kind: "sleep", id, durationMs });
export const undoable = (id: string, undo = {}) => probe(id, {}, { compensate: probe(`undo-${id}`, undo) });
export const boom = probe("boom", { fail: "final" });
/** Its label says how the workflow has ended. */
export const report = (id = "report") => probe(id, (b) => ({ label: `${id} ${b.outcome.status}`, value: b.outcome }));

export const beaten = flow(
  "beaten",
  race({
    quick: [undoable("mine"), on("go")],
    slow: [undoable("book"), undoable("pay", { fail: "final" }), gate("review")],
    items: [each(2, () => sub("inner", [undoable("held"), gate("review")]), { shardSize: 1 })],
  }),
  compute("seen", (b) => ({ ...b.steps })),
);
export const failedFirst = flow(
  "failed-first",
  race({ bad: [undoable("mine"), on("go"), boom], other: [undoable("book"), gate("review")] }),
);
export const endedFirst = flow(
  "ended-first",
  race({
    out: [on("go"), { kind: "end", id: "stop", output: () => "early" }],
    other: [undoable("book"), gate("review")],
  }),
  boom,
);

/** Takes no notice of its signal until it has come, and then succeeds. */
const stubborn = defineTool({
  id: "test.stubborn",
  description: "Ends well once it is cancelled.",
  inputSchema: z.string(),
  execute: ({ input, signal }) =>
    new Promise((resolve) => {
      (globalThis as any)[`stubborn ${input}`] = true;
      signal.addEventListener("abort", () => resolve("done anyway"));
    }),
});
const unsay = probe("unsay", (b) => ({ label: `unsay ${b.steps.say}` }));
export const lateLoser = flow(
  "late-loser",
  race({
    quick: [on("go")],
    late: [{ kind: "tool", id: "say", tool: stubborn, input: (b: any) => b.run.id, compensate: unsay }, probe("never")],
  }),
);

const inputMs = (b: any) => b.input;
const late = [{ kind: "sleep", id: "wait", durationMs: inputMs }];
export const together = flow("together", race({ answer: [gate("review")], late }));
export const togetherAtGate = flow("together-at-gate", gate("review", { timeoutMs: inputMs, continueOnReject: true }));
export const togetherWithEvent = flow(
  "together-with-event",
  race({ answer: [on("paid")], late }),
  on("paid", { id: "later", timeoutMs: 1, catch: { steps: [compute("none", () => "none")] } }),
  compute("seen", (b) => [b.steps.race.winner, b.steps.later]),
);

export const overdue = flow(
  "overdue",
  on("go"),
  race({ late: [{ kind: "sleep", id: "due", until: "2001-01-01" }], answer: [on("paid")] }),
);

export const rethrown = flow("rethrown", {
  kind: "group",
  id: "outer",
  steps: [undoable("book"), boom],
  catch: { rethrow: true, steps: [probe("alert", (b) => ({ label: `alert ${b.error.step}` }))] },
});

const how = (name: string, ...then: any[]) => ({
  kind: "branch",
  id: `if-${name}`,
  cond: (b: any) => b.input === name,
  then,
});
const endings = [
  undoable("book"),
  how("fail", boom),
  how("end", { kind: "end", id: "stop", output: () => "early" }),
  how("wait", gate("review")),
  compute("last", () => "whole"),
];
export const closing = { id: "closing", inputSchema: z.string(), steps: endings, finally: [report()] };
export const closingTimed = { ...closing, id: "closing-timed", timeoutMs: 50, steps: [gate("review")] };
export const closingNested = {
  id: "closing-nested",
  steps: [undoable("outer"), { kind: "subworkflow", id: "sub", workflow: closing }],
  finally: [report("root")],
};
export const closingAtGate = {
  id: "closing-at-gate",
  steps: [{ kind: "subworkflow", id: "sub", workflow: { ...closing, finally: [gate("sure"), report()] } }],
  finally: [gate("sure"), report("root")],
};
export const closingBadly = {
  id: "closing-badly",
  steps: endings,
  finally: [undoable("tidy"), probe("sweep", { fail: "final" })],
};

// The workflows below are retried. Their input is a tag, under which their calls are kept.

/** The tags of the runs whose `fragile` step works. */
export const mended = (): Set<string> => ((globalThis as any).mendedTags ??= new Set());
const check = defineTool({
  id: "test.fragile",
  description: "Fails until it is mended.",
  inputSchema: z.string(),
  execute({ input }) {
    if (!mended().has(input)) throw new ToolError({ code: "down", message: "it is down" });
    return "up";
  },
});
export const fragile = { kind: "tool", id: "fragile", tool: check, input: (b: any) => b.input };

export const decided = flow(
  "decided",
  race({ first: [on("go"), probe("a"), probe("b"), probe("c")], second: [on("other"), probe("rival")] }),
  fragile,
  compute("winner", (b) => b.steps.race.winner),
);
export const decidedThenUndone = {
  ...decided,
  id: "decided-then-undone",
  steps: [
    race({
      first: [undoable("a"), gate("go", { prompt: (b: any) => b.run.id })],
      second: [on("other"), probe("rival")],
    }),
    ...decided.steps.slice(1),
  ],
};
export const deadline = flow(
  "deadline",
  race({
    answer: [gate("review")],
    late: [nap("wait", 1_000), { kind: "end", id: "stop", error: { code: "late", message: "nobody answered" } }],
  }),
);
/** A retry waits under another key. */
const awaited = (id: string, wait: (step: any) => any) =>
  flow(
    id,
    race({ paid: [wait(on("paid", { key: (b: any) => b.run.id }))], late: [on("expired")] }),
    fragile,
    compute("winner", (b) => b.steps.race.winner),
  );
export const awaitedHere = awaited("awaited-here", (step) => step);
export const awaitedInChild = awaited("awaited-in-child", (step) => sub("inner", [step]));
export const nagged = flow(
  "nagged",
  race({ answer: [gate("review")], remind: [nap("first", 1), probe("nudge"), on("never")] }),
);
const byTag = (step: any) => ({ ...step, context: (b: any) => `tag ${b.input}` });
const nested = (id: string, steps: any[]) => ({
  kind: "subworkflow",
  id,
  workflow: { id, steps, finally: [byTag(report(id))] },
});
export const closingRetried = {
  id: "closing-retried",
  steps: [nested("stands", [probe("a")]), nested("undone", [undoable("b")]), nested("failed", [fragile])],
  finally: [report("root"), probe("same")].map(byTag),
};
export const reminded = {
  id: "reminded",
  steps: [
    race({
      answer: [undoable("hold"), gate("review")],
      remind: [
        undoable("book"),
        { kind: "loop", id: "again", while: () => true, maxIterations: 99, body: [on("tick"), probe("nudge")] },
      ],
    }),
    fragile,
  ],
  finally: [report()],
};

/** It is not exported, so a worker knows it only as what the workflows below detach. */
const errand = {
  id: "errand",
  concurrency: { limit: 1, key: (b: any) => b.input.tag },
  steps: [
    gate("review"),
    { ...fragile, input: (b: any) => b.input.tag },
    compute("seen", (b) => ({ id: b.run.id, at: b.input.at, size: b.input.text?.length })),
  ],
};
const send = (id: string, input: (b: any) => object) => ({
  kind: "subworkflow",
  id,
  workflow: errand,
  input,
  detach: true,
});
export const sender = flow(
  "sender",
  compute("text", () => "x".repeat(3_000_000)),
  send("send", (b) => ({ tag: `${b.input}-errand`, at: new Date(0), text: b.steps.text })),
  fragile,
  compute("sent", (b) => b.steps.send),
);
const chore = { ...errand, id: "chore" };
export const senderOfMany = flow(
  "sender-of-many",
  each(2, () => ({ ...send("send", (b) => ({ tag: b.input })), workflow: chore })),
);
export const senderOfClosure = flow(
  "sender-of-closure",
  each(1, (item) => ({
    ...send("send", () => ({})),
    workflow: flow(
      "made",
      compute("item", () => item),
    ),
  })),
);

const tolerant = { onError: "collect", maxFailures: 3 };
/** Its input is the distance between the items that fail. */
export const outage = flow(
  "outage",
  each(1_000, () => probe("item", (b) => (b.index % b.input === 0 ? { fail: "final" } : {})), {
    ...tolerant,
    parallelism: 1,
    shardSize: 5,
  }),
);
/** Each shard has one failure, and an item that never ends. */
export const scattered = flow(
  "scattered",
  each(8, (n) => (n % 2 === 0 ? boom : gate("review")), { ...tolerant, shardSize: 2 }),
);
export const withinLimit = flow(
  "within-limit",
  each(6, (n) => (n % 2 === 0 ? boom : probe("item")), { ...tolerant, shardSize: 2 }),
);
export const outageRetried = flow(
  "outage-retried",
  each(6, () => fragile, { ...tolerant, parallelism: 1 }),
  { ...fragile, input: (b: any) => `${b.input}-last` },
  compute("failed", (b) => b.steps.each.failed),
);
