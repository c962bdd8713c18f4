import { type AgentStep, type Envelope, runWorkflow } from "perdure";
import { scriptedModel } from "perdure/testing";
import { afterAll } from "vitest";

export const CLAUDE = "anthropic/claude-sonnet-4-5";
export const GPT = "openai/gpt-4o";
export const GEMINI = "google/gemini-2.5-flash";
export const LOCAL = "openai-compatible/llama";
export const ADAPTERS = [CLAUDE, GPT, GEMINI, LOCAL];

/** What the price list says of {@link CLAUDE}. */
export const CLAUDE_PRICE = { input: 3, output: 15 };

/** Starts a scripted endpoint for one test file, and points every provider at it. */
export async function useEndpoint() {
  const model = await scriptedModel();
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
