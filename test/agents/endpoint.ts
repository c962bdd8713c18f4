import { type AgentStep, type Envelope, runWorkflow } from "perdure";
import { scriptedModel } from "perdure/testing";
import { afterAll, afterEach, expect } from "vitest";

/** Older models, which most tests use. This Claude continues a reply that was cut off, and binds no thinking block. */
export const CLAUDE = "anthropic/claude-sonnet-4-5";
export const GPT = "openai/gpt-4o";
export const GEMINI = "google/gemini-2.5-flash";
export const LOCAL = "openai-compatible/llama";
export const ADAPTERS = [CLAUDE, GPT, GEMINI, LOCAL];

/** Current models, which think, and whose providers check what is sent back. */
export const SONNET = "anthropic/claude-sonnet-5-5";
export const GPT_6 = "openai/gpt-6.1-sol";
export const GEMINI_3 = "google/gemini-3.8-flash";

/** What the price list says of {@link CLAUDE}. */
export const CLAUDE_PRICE = { input: 3, output: 15, cacheRead: 0.3, cacheWrite: 3.75 };

/**
 * Starts a scripted endpoint for one test file, and points every provider at it. A test fails if the endpoint refuses
 * any of its requests, even one that Perdure recovers from.
 */
export async function useEndpoint() {
  const model = await scriptedModel([], { promptCache: true });
  let reported = 0;
  afterEach(() => {
    const reasons = model.refused.slice(reported).map(({ model, reason }) => `${model}: ${reason}`);
    reported = model.refused.length;
    expect(reasons).toEqual([]);
  });
  for (const name of ["ANTHROPIC_AUTH_TOKEN", "GEMINI_API_KEY"]) delete process.env[name];
  Object.assign(process.env, model.env);
  afterAll(model.close);
  return model;
}

export const agent = (fields: Partial<AgentStep> = {}): AgentStep => ({
  kind: "agent",
  id: "ask",
  adapter: CLAUDE,
  prompt: "Go.",
  retry: { initialMs: 1 },
  ...fields,
});

/** A step that continues the session of the step "ask", with its own id as its prompt. */
export const follow = (id: string, fields = {}) =>
  agent({ id, adapter: undefined, sessionRef: "ask", prompt: id, ...fields });

/** Runs steps in this process, and gives the envelope however the run ends. */
export function runSteps(steps: object[], args: object = {}): Promise<Envelope<any>> {
  return runWorkflow({ workflow: { id: "test", steps } as any, ...args }).then(
    ({ envelope }) => envelope,
    (error) => error.envelope ?? Promise.reject(error),
  );
}

export const ask = (fields?: Partial<AgentStep>, args?: object) => runSteps([agent(fields)], args);

/** A request's messages, each as `role: text`. */
export const lines = (request?: { messages: { role: string; text: string }[] }) =>
  request?.messages.map(({ role, text }) => `${role}: ${text}`);
