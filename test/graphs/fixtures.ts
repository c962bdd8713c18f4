import { setTimeout as sleep } from "node:timers/promises";
import { defineDriver, defineTool, defineWorkflow, implementTool, ToolError } from "perdure";
import { z } from "zod";

const any = { description: "", inputSchema: z.any(), outputSchema: z.any() };
const [echo, increment, fail, flaky, crowd, unlisted] = ["echo", "increment", "fail", "flaky", "crowd", "unlisted"].map(
  (id) => defineTool({ ...any, id, retry: id === "flaky" ? { maxAttempts: 2, initialMs: 0 } : undefined }),
);
const quick = defineTool({ ...any, id: "quick", dispatch: "local" });

let inFlight = 0;
let started = 0;
export const driver = defineDriver({
  id: "tasks",
  name: "Tasks",
  description: "",
  kind: "builtin",
  implements: [echo, increment, fail, flaky, crowd, unlisted, quick].map(({ id }) => ({ tool: id })),
  implementations: [
    implementTool(echo, ({ input }) => input),
    implementTool(unlisted, ({ input }) => input),
    implementTool(increment, ({ input }) => input + 1),
    implementTool(quick, ({ input }) => input + 1),
    implementTool(fail, () => {
      throw new ToolError({ code: "broken", message: "it broke" });
    }),
    implementTool(flaky, ({ attempt }) => {
      if (attempt === 1) throw new ToolError({ code: "busy", message: "later", retryable: true });
      return attempt;
    }),
    implementTool(crowd, async () => {
      const seen = ++inFlight;
      started++;
      // The first call waits for a second, so that two overlap however slowly they start.
      do await sleep(5);
      while (started < 2);
      inFlight--;
      return seen;
    }),
  ],
});

const candidates = [driver];
const call = (id: string, tool: any, input: any): any => ({ kind: "tool", id, tool, candidates, input });

/** Its shards are grandchildren of the graph, which must find the task's step again. */
export const each = defineWorkflow({
  id: "each",
  steps: [{ kind: "map", id: "all", over: (b) => b.input, body: (item) => call("one", increment, () => item) }],
});

const undoable = defineWorkflow({
  id: "undoable",
  steps: [
    { ...call("book", echo, () => 1), compensate: call("unbook", echo, () => 0) },
    { kind: "branch", id: "then", cond: (b) => b.input, then: [call("fail", fail, () => 0)] },
  ],
});

export const graphStep: any = {
  kind: "graph",
  id: "plan",
  graph: (b: any) => b.input,
  tools: [echo, increment, fail, flaky, crowd, quick].map((tool) => ({ tool, candidates })),
  workflows: [each, undoable],
  adapters: ["anthropic/claude-sonnet-5-5"],
};

export const submit = defineWorkflow({ id: "submit", steps: [graphStep] });

export const submitEach = defineWorkflow({
  id: "submit-each",
  steps: [{ kind: "map", id: "graphs", over: (b) => b.input, body: (item) => ({ ...graphStep, graph: () => item }) }],
});

export const submitThenWait = defineWorkflow({
  id: "submit-then-wait",
  steps: [graphStep, { kind: "approval", id: "done", prompt: "Done?" }],
});

/** Counts up by one each time that it is invoked. */
export const again = defineWorkflow({
  id: "again",
  steps: [
    {
      ...graphStep,
      graph: (b: any) => ({
        name: "count",
        continuation: "reinvoke",
        tasks: [{ id: "n", kind: "tool", tool: "increment", input: b.input?.tasks.n.output ?? 0 }],
      }),
    },
  ],
});

/** Its second invocation has the step `charge` too, with another input. */
export const chargeThenAgain = defineWorkflow({
  id: "charge-then-again",
  steps: [
    call("charge", echo, (b: any) => (b.input ? "again" : "first")),
    { kind: "branch", id: "once", cond: (b) => !b.input, then: again.steps },
  ],
});
