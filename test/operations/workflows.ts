import { appendFileSync, existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { defineTool, defineWorkflow, ToolError } from "perdure";
import { z } from "zod";

/** Appends `line` to the file `mark`, waits for the file `until`, and fails unless the file `needs` is there. */
export const work = defineTool({
  id: "work",
  description: "Does as it is told.",
  inputSchema: z.object({ line: z.string(), mark: z.string(), until: z.string(), needs: z.string() }).partial(),
  timeoutMs: 120_000,
  async execute({ input: { line, mark, until, needs }, signal }) {
    if (mark) appendFileSync(mark, `${line}\n`);
    while (until && !existsSync(until)) await sleep(25, undefined, { signal });
    if (needs && !existsSync(needs)) throw new ToolError({ code: "outage", message: "it is down" });
    return "done";
  },
});

const call = (id: string, more = (_: any) => ({})): any => ({
  kind: "tool",
  id,
  tool: work,
  input: (b: any) => ({ line: id, mark: b.input?.mark, ...more(b.input) }),
});
const gate = { kind: "approval", id: "gate", prompt: "Go?" } as const;
const nap = (id: string, durationMs: number) => ({ kind: "sleep", id, durationMs }) as const;

export const tagged = defineWorkflow({ id: "tagged", tags: (b: any) => b.input?.tags ?? {}, steps: [gate] });

export const flaky = defineWorkflow({
  id: "flaky",
  steps: [call("first"), call("second", ({ needs }) => ({ needs }))],
});

export const stuck = defineWorkflow({
  id: "stuck",
  steps: [{ ...call("book"), compensate: call("refund", () => ({ needs: "/no/such/file" })) }, gate],
});

const pair = defineWorkflow({ id: "pair", steps: [call("held", ({ until }) => ({ until })), call("next")] });

/** A call is in flight in a subworkflow of a shard, and a gate is open beside it. */
export const deep = defineWorkflow({
  id: "deep",
  steps: [
    {
      kind: "parallel",
      id: "both",
      branches: [
        { id: "asks", steps: [gate, call("after-gate")] },
        {
          id: "works",
          steps: [
            {
              kind: "map",
              id: "each",
              over: () => [0, 1],
              parallelism: 1,
              shardSize: 1,
              body: () => ({ kind: "subworkflow", id: "sub", workflow: pair }),
            },
          ],
        },
      ],
    },
  ],
});

export const saga = defineWorkflow({
  id: "saga",
  steps: [
    {
      kind: "subworkflow",
      id: "sub",
      workflow: { id: "books", steps: [{ ...call("book"), compensate: call("refund") }] },
    },
    gate,
    call("ship"),
  ],
  finally: [{ kind: "subworkflow", id: "tidy", workflow: { id: "tidies", steps: [call("clean")] } }],
});

export const timed = defineWorkflow({
  id: "timed",
  steps: [
    { kind: "subworkflow", id: "sub", workflow: { id: "naps", steps: [call("a"), nap("nap", 1_000), call("b")] } },
    call("c"),
  ],
});

export const single = defineWorkflow({ id: "single", concurrency: { limit: 1 }, steps: [gate] });

export const debounced = defineWorkflow({ id: "debounced", debounce: { key: () => "k", ms: 3_000 }, steps: [gate] });
