import { defineTool, type GateEvent } from "perdure";
import { z } from "zod";
import { both, callsOf, compute, each, flow, gate, probe, sub } from "../engine/fixtures/probe.js";

/** Takes `input` events, whose payloads must count up from 0. */
const ticks = (id = "l", event = "tick"): any => ({
  kind: "loop",
  id,
  maxIterations: 1e6,
  while: (b: any, iteration: number) => iteration < b.input,
  body: [
    { kind: "suspend", id: `${id}-event`, on: [event] },
    compute(`${id}-count`, (b) => {
      const count = b.steps[`${id}-count`] ?? 0;
      if (b.steps[`${id}-event`] !== count) throw new Error(`event ${count} was ${b.steps[`${id}-event`]}`);
      return count + 1;
    }),
  ],
});

const account = probe("open", {}, { compensate: probe("close") });
const asRun = (b: any) => ({ value: b.run });

export const events = flow(
  "events",
  account,
  probe("before", asRun),
  ticks(),
  probe("after", asRun),
  compute("n", (b) => b.steps["l-count"]),
);
export const backlog = flow(
  "backlog",
  { kind: "suspend", id: "part", on: ["part"] },
  compute("sizes", (b) => [b.input.length, b.steps.part.length]),
);
export const twoLoops = flow("two-loops", both([ticks("a", "tick")], [ticks("b", "tock")]));
export const nested = flow(
  "nested",
  sub("outer", [account, sub("inner", [ticks()])]),
  compute("n", (b) => b.steps.outer),
);

const announce = defineTool({
  id: "test.announce",
  description: "Records a gate's opening and closing.",
  inputSchema: z.custom<GateEvent<string>>(),
  outputSchema: z.string(),
  execute({ input: { run, gate, event, opened }, idempotencyKey }) {
    const label = `${event} ${gate.step}${opened === undefined ? "" : ` after ${opened}`}`;
    callsOf(run.id).push({ label, attempt: 1, key: idempotencyKey, state: "done", release() {} });
    return `post of ${gate.step}`;
  },
});

export const parked = {
  ...flow(
    "parked",
    compute("big", (b) => b.run.id.padEnd(100_000, "b")),
    gate("review", { timeoutMs: 3_600_000, value: () => Math.random() }),
    { kind: "suspend", id: "upload", on: ["file"], output: ({ payload }: any) => payload.length },
    compute("sizes", (b) => [b.steps.big.length, b.steps.upload, b.steps.review.value]),
  ),
  gateHook: announce,
};

export const guardedCall = flow(
  "guarded-call",
  probe("pay", () => ({ value: Math.random() }), { approval: "always" }),
);
export const sleeper = flow("sleeper", { kind: "sleep", id: "nap", durationMs: 3_600_000 });
export const busy = flow("busy", probe("slow", { hold: true }), gate("next"));

/** The labels of the calls that fail, under the tag that is a run's input. */
export function broken(): Set<string> {
  const shared = globalThis as any;
  shared.brokenAfterCheckpoint ??= new Set();
  return shared.brokenAfterCheckpoint;
}

const mendable = defineTool({
  id: "test.mendable",
  description: "Fails until it is mended.",
  inputSchema: z.object({ tag: z.string(), label: z.string() }),
  outputSchema: z.string(),
  execute({ input: { tag, label }, idempotencyKey }) {
    const state = broken().has(`${tag}:${label}`) ? "failed" : "done";
    callsOf(tag).push({ label, attempt: 1, key: idempotencyKey, state, release() {} });
    if (state === "failed") throw new Error(`${label} is broken`);
    return label;
  },
});
const call = (id: string, fields: object = {}): any => ({
  kind: "tool",
  id,
  tool: mendable,
  input: (b: any) => ({ tag: b.input, label: id }),
  ...fields,
});
const afterGate = [
  gate("pause"),
  each(1, () => call("charge")),
  call("ship"),
  compute("first", (b) => b.steps.reserve),
];

export const order = flow("order", call("reserve"), ...afterGate);
export const caughtOrder = flow(
  "caught-order",
  call("reserve"),
  call("ship", {
    catch: { steps: [gate("pause"), call("ship-again", { input: (b: any) => ({ tag: b.input, label: "ship" }) })] },
  }),
);
export const undoableOrder = flow("undoable-order", call("reserve", { compensate: call("release") }), ...afterGate);
