// The exported workflows are the old code, which a worker runs. The functions make the new code from the same parts.
import { defineTool, ToolError } from "perdure";
import { z } from "zod";
import { both, compute, each, flow, gate, group, probe, sub } from "../engine/fixtures/probe.js";

export const CLAUDE = "anthropic/claude-sonnet-4-5";

/** While `forbidden` is set, a call of the tool below is counted, and throws. */
export function world(): { forbidden?: boolean; touched: number; release?(): void } {
  (globalThis as any).backtestWorld ??= { touched: 0 };
  return (globalThis as any).backtestWorld;
}

const echo = defineTool({
  id: "echo",
  description: "Gives its input.",
  inputSchema: z.looseObject({}),
  outputSchema: z.any(),
  execute: async ({ input }) => {
    if (world().forbidden) throw new Error(`a backtest has made call ${++world().touched}`);
    if (input.outlasts) await new Promise((resolve) => Object.assign(world(), { release: resolve }));
    if (input.fails) throw new ToolError({ code: "declined", message: "the card was declined" });
    return input;
  },
});

export const call = (id: string, input: (b: any) => object = () => ({}), fields: object = {}): any => ({
  ...{ kind: "tool", id, tool: echo, input },
  ...fields,
});

export function invoiceWith({ amount = (cents: number) => cents, refund = 0, send = true, total = "total" } = {}): any {
  const compensate = call("refund", (b) => ({ amount: b.steps.charge.amount + refund }));
  return {
    id: "invoice",
    steps: [
      call("customer", (b) => ({ run: b.run, name: "Zoë 🧾" })),
      call("charge", (b) => ({ amount: amount(b.input.cents) }), { compensate }),
      ...(send ? [call("send", (b) => ({ fails: b.input.fails ?? false }))] : []),
    ],
    output: (b: any) => ({ [total]: b.steps.charge.amount }),
  };
}
export const invoice = invoiceWith();

export const stamped = flow(
  "stamped",
  { kind: "sleep", id: "nap", durationMs: 20 },
  call("stamp", () => ({ at: new Date(), dice: [Math.random(), Math.random()] })),
  {
    kind: "loop",
    id: "thrice",
    maxIterations: 3,
    while: () => Date.now() > 0,
    body: [call("draw", () => ({ number: Math.random(), now: Date.now() }))],
  },
  each(2, () => {
    const reference = `${Date.now()} ${Math.random()}`;
    return call("book", () => ({ reference, again: Math.random() }));
  }),
  compute("all", (b) => ({ ...b.steps, ended: Date.now() })),
);

const defaults = z.object({ at: z.date().default(() => new Date()), ref: z.number().default(() => Math.random()) });
const echoesInput = (id: string, ...more: any[]) => ({
  ...flow(
    id,
    call("echo", (b) => b.input),
    ...more,
  ),
  ...{ inputSchema: defaults, outputSchema: defaults, output: () => ({}) },
});
export const defaulted = echoesInput("defaulted", sub("s", [], { workflow: echoesInput("inner"), input: () => ({}) }));

export const reviewWith = (prompt = "Pay?", before: any[] = []) =>
  flow("review", call("book", undefined, { compensate: call("unbook") }), ...before, gate("review", { prompt }));
export const review = reviewWith();

export const raceWith = (...before: any[]): any =>
  flow("raced", {
    kind: "race",
    id: "first",
    branches: [
      { id: "wins", steps: [gate("go")] },
      {
        id: "loses",
        steps: [...before, sub("s", [call("hold", undefined, { compensate: call("free") }), gate("stuck")])],
      },
    ],
  });
export const raced = raceWith();

const patient = (id: string, steps: any[]) => ({ id, timeoutMs: 1_500, steps });
export const late = patient("late", [
  sub("inner", [], {
    workflow: { ...patient("inner", [gate("never")]), timeoutMs: 50 },
    catch: { steps: [call("alert")] },
  }),
  gate("never"),
]);

export const rowsWith = (suffix = ""): any => ({
  ...flow(
    "rows",
    call("large", (b) => ({ text: b.input.text.repeat(2) + suffix })),
    each(4, (n) => call("row", (b) => ({ n, fails: n === 2, size: b.steps.large.text.length })), {
      shardSize: 2,
      onError: "collect",
    }),
    {
      kind: "graph",
      id: "plan",
      tools: [echo],
      graph: () => ({
        name: "two",
        tasks: ["a", "b"].map((id) => ({ id, kind: "tool", tool: "echo", input: { id } })),
      }),
    },
    sub("apart", [call("alone")], { detach: true }),
  ),
  output: (b: any) => ({ ...b.steps, apart: b.steps.apart.runId }),
});
export const rows = rowsWith();

/** Its failure cuts short a call that is under way, after a branch beside it has left something to undo. */
export const cut = flow(
  "cut",
  both(
    [gate("go"), compute("broken", () => JSON.parse("{"))],
    [sub("s", [call("book", undefined, { compensate: call("unbook") }), gate("ready"), probe("held", { hold: true })])],
  ),
);

export const supportWith = (system = "Be kind.", fields: object = {}): any => ({
  id: "support",
  steps: [
    {
      ...{ kind: "agent", id: "answer", adapter: CLAUDE, system, tools: [echo], maxOutputTokens: 100 },
      ...{ thread: (b: any) => b.input.chat, prompt: (b: any) => b.input.text, ...fields },
    },
    call("log", (b) => ({ chat: b.input.chat }), { cacheable: true }),
  ],
  output: (b: any) => b.steps.answer.text,
});
export const support = supportWith();

const ask = (id: string, fields: object = {}) => ({
  kind: "agent",
  id,
  adapter: CLAUDE,
  prompt: "Go.",
  maxOutputTokens: 100,
  ...fields,
});

export const capped = flow(
  "capped",
  each(9, () => ask("ask"), { parallelism: 3, shardSize: 4, onError: "collect", onBudget: "stop" }),
);

const helperWith = (step: object) => ({ ...flow("helper", step), description: "Helps.", inputSchema: z.object({}) });
const helper = helperWith(call("book", undefined, { compensate: call("unbook") }));
export const delegated = flow(
  "delegated",
  ask("lead", { prompt: "Delegate.", tools: [{ workflow: helper }] }),
  call("last", () => ({ fails: true })),
);

export const consultedWith = (system = "Be kind."): any => {
  const workflow = helperWith(ask("expert"));
  return flow("consulted", ask("lead", { system, prompt: "Delegate.", tools: [{ workflow }] }));
};
export const consulted = consultedWith();

/** Its call ends well after its cancellation, and the step that follows it, which leaves no record, never begins. */
export const outlasted = flow(
  "outlasted",
  group(
    "g",
    call("slow", () => ({ outlasts: true })),
    compute("next", () => JSON.parse("{")),
  ),
);
