// The workflows that the client's and the command line's tests run.
import { appendFileSync, existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { defineDriver, defineTool, defineWorkflow, implementTool, ToolError } from "perdure";
import { z } from "zod";

/** Appends a line to the file `mark`, waits for the file `until`, and fails with `fail`: each only if it is given. */
const work = defineTool({
  id: "work",
  description: "Does as it is told.",
  inputSchema: z.object({ mark: z.string().optional(), until: z.string().optional(), fail: z.string().optional() }),
  outputSchema: z.string(),
  timeoutMs: 120_000,
});

const local = defineDriver({
  id: "local",
  name: "Local",
  description: "Works on files.",
  kind: "builtin",
  implements: [{ tool: "work" }],
  implementations: [
    implementTool(work, async ({ input: { mark, until, fail }, signal, artifact }) => {
      if (mark) {
        appendFileSync(mark, "ran\n");
        artifact({ type: "file", label: "the mark", path: mark });
        if (process.env.CHATTY) console.log("a driver's own line");
      }
      while (until && !existsSync(until)) await sleep(25, undefined, { signal });
      if (fail) throw new ToolError({ code: "told_to_fail", message: fail });
      return "done";
    }),
  ],
});

const call = (id: string, input = (b: any) => b.input ?? {}) =>
  ({ kind: "tool", id, tool: work, candidates: [local], input }) as const;

export const echo = defineWorkflow({ id: "echo", steps: [{ kind: "transform", id: "same", compute: (b) => b.input }] });

export const oddlyNamed = defineWorkflow({ ...echo, id: "it's \\ \"odd\" OR 'a' = 'a" });

export const greet = defineWorkflow({
  id: "greet",
  inputSchema: z.object({ name: z.string() }),
  steps: [{ kind: "transform", id: "hello", compute: (b: any) => `Hello, ${b.input.name}` }],
});

export const job = defineWorkflow({ id: "job", steps: [call("work")] });

export const large = defineWorkflow({
  id: "large",
  steps: [
    { kind: "transform", id: "text", compute: (b: any) => ({ at: new Date(0), text: "x".repeat(b.input.size) }) },
  ],
});

export const release = defineWorkflow({
  id: "release",
  steps: [
    {
      kind: "approval",
      id: "sign-off",
      prompt: (b: any) => b.input?.prompt ?? "Ship it?",
      value: () => ({ tag: "v1" }),
      valueSchema: z.object({ tag: z.string(), at: z.date().optional() }),
    },
    call("ship"),
  ],
  output: (b) => b.steps["sign-off"],
});

export const twoGates = defineWorkflow({
  id: "two-gates",
  steps: [
    { kind: "approval", id: "first", prompt: "First?", approvers: ["ada", "legal"] },
    { kind: "approval", id: "second", prompt: "Second?" },
  ],
});

export const order = defineWorkflow({
  id: "order",
  steps: [
    { kind: "suspend", id: "deposit", on: ["paid"], key: () => "k1" },
    { kind: "suspend", id: "balance", on: ["paid"] },
  ],
  output: (b) => [b.steps.deposit, b.steps.balance],
});

export const reviews = defineWorkflow({
  id: "reviews",
  steps: [
    {
      kind: "map",
      id: "each",
      over: (b: any) => Array.from({ length: b.input.count }, (_, index) => index),
      shardSize: 2,
      parallelism: 0,
      body: () => ({ kind: "approval", id: "review", prompt: "Fine?" }),
    },
  ],
});

export const batch = defineWorkflow({
  id: "batch",
  steps: [
    {
      kind: "map",
      id: "each",
      over: (b: any) => b.input.items,
      onError: "collect",
      parallelism: 0,
      body: (item) => call("work", () => item),
    },
  ],
  output: (b: any) => b.steps.each.succeeded,
});

/** A gate is open while a tool works beside it. */
export const beside = defineWorkflow({
  id: "beside",
  steps: [
    {
      kind: "parallel",
      id: "both",
      branches: [
        { id: "asks", steps: [{ kind: "approval", id: "gate", prompt: "Go?" }] },
        { id: "works", steps: [call("slow"), call("after", () => ({}))] },
      ],
    },
  ],
});
