import type { AgentStep, Step, Workflow } from "perdure";
import { z } from "zod";
import { tools } from "./tools.js";

export { driver } from "./tools.js";

const CLAUDE = "anthropic/claude-sonnet-4-5";

const agent = (id: string, fields: Partial<AgentStep> = {}): AgentStep => ({
  kind: "agent",
  id,
  adapter: CLAUDE,
  prompt: id,
  retry: { initialMs: 1 },
  ...fields,
});

const follow = (id: string, sessionRef: string, fields?: Partial<AgentStep>) =>
  agent(id, { adapter: undefined, sessionRef, ...fields });

const loop = (id: string, maxIterations: number, step: Step): Step => ({
  kind: "loop",
  id,
  while: () => true,
  maxIterations,
  body: [step],
});

export const worker: Workflow<any, any> = {
  id: "worker",
  steps: [
    agent("work", {
      adapter: (b: any) => b.input?.adapter ?? CLAUDE,
      tools,
      context: () => ({ customer: "cus_4711_private" }),
      files: (b: any) => b.input?.files ?? [],
    }),
  ],
};

export const withFallback: Workflow<any, any> = {
  id: "with-fallback",
  steps: [agent("work", { tools, fallback: ["google/gemini-2.5-flash", "openai/gpt-4o"] })],
};

export const chat: Workflow<any, any> = {
  id: "chat",
  steps: [
    agent("first", { system: "Be brief." }),
    { kind: "approval", id: "pause", prompt: "Go on?" },
    { kind: "loop", id: "twice", while: () => true, maxIterations: 2, body: [follow("more", "first")] },
    { kind: "map", id: "each", over: () => ["a", "b"], body: (item) => follow("fork", "more", { prompt: `${item}` }) },
    follow("last", "first"),
  ],
  output: (b) => b.steps,
};

export const selfLoop: Workflow<any, any> = {
  id: "self-loop",
  steps: [loop("twice", 2, loop("thrice", 3, agent("try", { sessionRef: "try" })))],
};

export const afterFailure: Workflow<any, any> = {
  id: "after-failure",
  steps: [
    agent("work", {
      tools,
      retry: { maxAttempts: 1 },
      settings: (b: any) => ({ temperature: b.input }),
      catch: { steps: [{ kind: "approval", id: "pause", prompt: "Go on?" }] },
    }),
    { kind: "map", id: "each", over: () => ["a"], shardSize: 1, body: () => follow("fork", "work") },
    follow("next", "work"),
  ],
};

export const cached: Workflow<any, any> = {
  id: "cached",
  steps: [
    agent("brief", { tools, cacheable: true }),
    {
      kind: "map",
      id: "each",
      over: (b) => b.input as string[],
      parallelism: 0,
      body: (item) => follow("item", "brief", { prompt: `${item}`, cacheable: true }),
    },
  ],
};

const Count = z.object({ n: z.number() });

const nested: Workflow<any, any> = {
  id: "nested",
  steps: [agent("deep", { prompt: (b) => `Item ${b.input}`, maxOutputTokens: 1_000 })],
};

/** Every tenth item is a subworkflow, and every fifth of the others wants JSON. */
const spender = (id: string, fanOut: object): Workflow<any, any> => ({
  id,
  steps: [
    {
      kind: "map",
      id: "each",
      over: (b) => Array.from({ length: b.input as number }, (_, i) => i),
      parallelism: 0,
      body: (_, i) =>
        i % 10 === 3
          ? { kind: "subworkflow", id: "sub", workflow: nested, input: () => i }
          : agent("ask", {
              prompt: `Item ${i}`,
              maxOutputTokens: 1_000,
              outputSchema: i % 5 === 0 ? Count : undefined,
            }),
      ...fanOut,
    },
    { kind: "transform", id: "report", compute: ({ steps }: any) => ({ ...steps.each, results: undefined }) },
  ],
});

export const spendCollecting = spender("spend-collecting", { onError: "collect" });
export const spendStopping = spender("spend-stopping", { onError: "collect", onBudget: "stop" });

export const spendAroundGate: Workflow<any, any> = {
  id: "spend-around-gate",
  steps: [
    agent("before", { maxOutputTokens: 1_000 }),
    { kind: "approval", id: "pause", prompt: "Go on?" },
    {
      kind: "loop",
      id: "on",
      while: () => true,
      maxIterations: 50,
      body: [agent("after", { maxOutputTokens: 1_000 })],
    },
  ],
};

// The samples of the step algebra.
const Verdict = z.object({ verdict: z.enum(["real", "false-positive"]), reason: z.string() });
const Findings = z.object({ findings: z.array(z.string()) });

export const reviewOne: Workflow<any, any> = {
  id: "review-one",
  steps: [
    {
      kind: "agent",
      id: "judge",
      adapter: "claude-code",
      prompt: (b) => `Judge this diff and reply as JSON:\n${b.input}`,
      outputSchema: Verdict,
      maxRetries: 2,
    },
  ],
  output: (b) => b.steps.judge,
};

export const reviewAll: Workflow<any, any> = {
  id: "review-all",
  steps: [
    {
      kind: "pipeline",
      id: "review",
      over: (b) => b.input as string[],
      concurrency: 4,
      stages: [
        (file) => ({
          kind: "agent",
          id: "find",
          adapter: "claude-code",
          prompt: () => `Review ${file}`,
          outputSchema: Findings,
        }),
        (_file, _i, prev) => ({
          kind: "agent",
          id: "verify",
          adapter: "claude-code",
          prompt: () => `Adversarially verify: ${JSON.stringify(prev)}`,
          outputSchema: Verdict,
        }),
      ],
    },
  ],
};

export const twoSessions: Workflow<any, any> = {
  id: "two-sessions",
  steps: ["s1", "s2"].map((id) => ({ kind: "agent", id, adapter: "claude-code", prompt: "Spend." })),
};
