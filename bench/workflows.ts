// Perdure's side of the benchmark. Except for `pause`, every call does nothing, so a time is the engine's own overhead.
import { type Dispatch, defineDriver, defineTool, implementTool, type Step, type Workflow } from "perdure";
import { z } from "zod";

const increment = defineTool({
  id: "increment",
  description: "Adds one.",
  inputSchema: z.number(),
  outputSchema: z.number(),
});
const clock = defineTool({
  id: "clock",
  description: "Tells the time.",
  inputSchema: z.null(),
  outputSchema: z.number(),
});
const echo = defineTool({
  id: "echo",
  description: "Gives its input.",
  inputSchema: z.string(),
  outputSchema: z.string(),
  timeoutMs: 300_000,
});

const pause = defineTool({ ...increment, id: "pause", description: "Adds one, in two seconds." });

const rowsOf = (count: number) => Array.from({ length: count }, (_, id) => ({ id, name: "a row of some table" }));
type Rows = ReturnType<typeof rowsOf>;

const table = defineTool({
  id: "table",
  description: "Gives that many rows.",
  inputSchema: z.number(),
  timeoutMs: 300_000,
  execute: ({ input }) => rowsOf(input),
});

const text = defineTool({
  id: "text",
  description: "Gives 2 MB of text that starts with its input.",
  inputSchema: z.string(),
  execute: ({ input }) => input.padEnd(2_000_000, "x"),
});

const driver = defineDriver({
  id: "bench",
  name: "Bench",
  description: "Does nothing.",
  kind: "builtin",
  implements: [increment, pause, clock, echo].map(({ id }) => ({ tool: id })),
  implementations: [
    implementTool(increment, ({ input }) => input + 1),
    implementTool(pause, ({ input }) => new Promise<number>((resolve) => setTimeout(resolve, 2_000, input + 1))),
    implementTool(clock, () => Date.now()),
    implementTool(echo, ({ input }) => input),
  ],
});

const range = (count: unknown): number[] => Array.from({ length: count as number }, (_, index) => index);

const add = (id: string, input: Extract<Step, { kind: "tool" }>["input"], dispatch?: Dispatch): Step => ({
  kind: "tool",
  id,
  tool: increment,
  candidates: [driver],
  input,
  dispatch,
});

const chain = (length: number, dispatch: Dispatch): Workflow => ({
  id: `sequence-${length}-${dispatch}`,
  steps: range(length).map((n) => add(`s${n}`, (b) => b.steps[`s${n - 1}`] ?? 0, dispatch)),
});

const inOrder = (id: string): Step => ({
  kind: "transform",
  id: "inOrder",
  compute: (b) => (b.steps[id] as number[]).filter((n, index) => n === index + 1).length,
});

const fanOut = (dispatch: Dispatch): Workflow => ({
  id: `fanOut-${dispatch}`,
  steps: [
    {
      kind: "map",
      id: "each",
      over: (b) => range(b.input),
      parallelism: 0,
      body: (item) => add("add", () => item, dispatch),
    },
    inOrder("each"),
  ],
});

export const [one, five, fifty] = [1, 5, 50].map((length) => chain(length, "activity"));
export const [oneLocal, fiveLocal, fiftyLocal] = [1, 5, 50].map((length) => chain(length, "local"));
export const [map, mapLocal, mapBatch] = (["activity", "local", "batch"] as const).map(fanOut);

/** Returns the time at every thousandth iteration. */
export const loop: Workflow = {
  id: "loop",
  steps: [
    {
      kind: "loop",
      id: "again",
      while: (b, iteration) => iteration <= (b.input as number),
      maxIterations: 1_000_000,
      body: [
        { kind: "tool", id: "now", tool: clock, candidates: [driver], input: () => null },
        {
          kind: "transform",
          id: "marks",
          compute(b) {
            const { done = 0, times = [] } = (b.steps.marks ?? {}) as { done?: number; times?: unknown[] };
            return { done: done + 1, times: done % 1_000 === 0 ? [...times, b.steps.now] : times };
          },
        },
      ],
    },
  ],
};

const gated = (item: unknown): Step => ({
  kind: "group",
  id: "g",
  steps: [{ kind: "approval", id: "gate", prompt: `Let item ${item} through?` }, add("add", () => item)],
});

export const gates: Workflow = {
  id: "gates",
  steps: [{ kind: "map", id: "each", over: (b) => range(b.input), parallelism: 0, body: gated }, inOrder("each")],
};

/** The first item waits at a gate, in one slot of the window. */
export const parked: Workflow = {
  id: "parked",
  steps: [
    {
      kind: "map",
      id: "each",
      over: (b) => range(b.input),
      parallelism: 3_000,
      shardSize: 1_000,

      body: (item) =>
        item === 0
          ? gated(item)
          : { kind: "tool", id: "pause", tool: pause, candidates: [driver], input: () => item, dispatch: "batch" },
    },
    inOrder("each"),
  ],
};

const echoes = (id: string, input: Extract<Step, { kind: "tool" }>["input"]): Step => ({
  kind: "tool",
  id,
  tool: echo,
  candidates: [driver],
  input,
});

export const huge: Workflow = {
  id: "huge",
  steps: [
    echoes("made", (b) => "x".repeat(b.input as number)),
    {
      kind: "map",
      id: "each",
      over: () => [0],
      body: () => ({
        kind: "subworkflow",
        id: "inner",
        input: (b) => b.steps.made,
        workflow: { id: "inner", steps: [echoes("again", (b) => b.input)] },
      }),
    },
  ],
  output: (b) => (b.steps.each as string[])[0],
};

export const wide: Workflow = {
  id: "wide",
  steps: [
    {
      kind: "parallel",
      id: "all",
      branches: range(300).map((n) => ({ id: `b${n}`, steps: [echoes(`echo${n}`, () => `${n}`.padEnd(60_000, "x"))] })),
    },
  ],
  output: (b) => Object.values(b.steps.all as Record<string, string>).join("").length,
};

const countOf = (id: string): Step => ({
  kind: "transform",
  id: "count",
  compute: (b) => (b.steps[id] as Rows).length,
});

const repeated = (...body: Step[]): Step => ({
  kind: "loop",
  id: "again",
  while: (b, iteration) => iteration < (b.input as number),
  maxIterations: 1_000_000,
  body,
});

export const gather: Workflow = {
  id: "gather",
  steps: [
    repeated(
      { kind: "tool", id: "page", tool: table, input: () => 100 },
      { kind: "transform", id: "all", compute: (b) => [...((b.steps.all ?? []) as Rows), ...(b.steps.page as Rows)] },
    ),
    { kind: "approval", id: "gate", prompt: "Go on?" },
    countOf("all"),
  ],
};

export const lookups: Workflow = {
  id: "lookups",
  steps: [
    { kind: "tool", id: "rows", tool: table, input: () => 50_000 },
    {
      kind: "map",
      id: "each",
      over: (b) => range(b.input),
      parallelism: 0,
      body: (item) => ({
        kind: "transform",
        id: "find",
        compute: (b) =>
          (b.steps.rows as Rows).filter(({ id, name }) => `${name.toUpperCase()} ${id}`.endsWith(` ${item}`)).length,
      }),
    },
  ],
  output: (b) => (b.steps.each as number[]).reduce((sum, found) => sum + found),
};

export const pages: Workflow = {
  id: "pages",
  steps: [
    repeated({ kind: "tool", id: "page", tool: text, input: (b) => `${b.run.id} ${Math.random()}` }, countOf("page")),
  ],
};

export const rows: Workflow = {
  id: "rows",
  steps: [{ kind: "tool", id: "rows", tool: table, input: (b) => b.input }, countOf("rows")],
};

/** Hashes the events in the order that it takes them, and notes the time at the first and at each thousandth. */
export const events: Workflow = {
  id: "events",
  steps: [
    {
      kind: "loop",
      id: "again",
      while: (b, iteration) => iteration < (b.input as number),
      maxIterations: 1_000_000,
      body: [
        { kind: "suspend", id: "tick", on: ["tick"] },
        {
          kind: "transform",
          id: "taken",
          compute(b) {
            const { done = 0, hash = 0, marks = [] } = (b.steps.taken ?? {}) as Partial<Taken>;
            return {
              done: done + 1,
              hash: (hash * 31 + (b.steps.tick as number)) % 1_000_000_007,
              marks: done === 0 || (done + 1) % 1_000 === 0 ? [...marks, Date.now()] : marks,
            };
          },
        },
      ],
    },
  ],
};

type Taken = { done: number; hash: number; marks: number[] };
