// Perdure's own tests cannot reach a live model. These probes let a user with a key see, for a few cents, that an
// adapter works in each way that an agent step relies on. Each is a workflow of one ordinary step.
import { randomInt } from "node:crypto";
import { z } from "zod";
import { checkAdapters, findModel } from "../activities/agents/adapters.js";
import { findPricing } from "../activities/agents/models/pricing.js";
import type { Envelope } from "../contracts/envelope.js";
import { RunError } from "../contracts/errors.js";
import { clip } from "../contracts/text.js";
import type { AgentStep } from "../definition/kinds/agent.js";
import { defineTool } from "../definition/tool.js";
import type { Config } from "./config.js";
import { runWorkflow } from "./in-process/run-workflow.js";

type Reply = { text: string; output: unknown };

interface Probe {
  name: string;
  step: Partial<AgentStep> & Pick<AgentStep, "prompt">;
  /** Returns what is wrong with a step that has succeeded, if anything is. */
  judge(reply: Reply, continuations: number): string | undefined;
}

export interface ProbeResult {
  name: string;
  /** Absent if the probe has passed. */
  problem?: string;
  envelope: Envelope;
}

const unlike = (wanted: string, got: unknown): string =>
  `expected ${wanted}, but got ${clip(JSON.stringify(got), 200)}`;

const textProbe = (): Probe => ({
  name: "text",
  step: { prompt: "Reply with the word pong, and nothing else." },
  judge: ({ text }) => (/^\W*pong\W*$/i.test(text) ? undefined : unlike('"pong"', text)),
});

function toolProbe(): Probe {
  const code = String(randomInt(100_000, 1_000_000));
  const inputs: { door: string; until?: string }[] = [];
  const tool = defineTool({
    id: "door_code",
    description: "Gives the code that opens a door.",
    inputSchema: z.object({ door: z.string(), until: z.string().optional().describe("Only if a date was named.") }),
    execute({ input }) {
      inputs.push(input);
      return code;
    },
  });
  return {
    name: "tool round",
    step: { prompt: 'Look up the code of the door "north", and reply with it.', tools: [tool], maxContinuations: 4 },
    judge({ text }) {
      if (inputs.length === 0) return unlike("a call of the tool", text);
      const invented = inputs.find(({ until }) => until !== undefined);
      if (invented !== undefined) return unlike("the optional argument to be left out", invented);
      return text.includes(code) ? undefined : unlike(`the tool's result, ${code}, in the reply`, text);
    },
  };
}

function schemaProbe(): Probe {
  const outputSchema = z.object({ sum: z.int(), parity: z.enum(["odd", "even"]) });
  return {
    name: "schema",
    // With no re-prompt, so that the first reply is the one that is judged.
    step: { prompt: "Add 19 and 23. Is the sum odd or even?", outputSchema, maxRetries: 0 },
    judge: ({ output }) => (outputSchema.parse(output).sum === 42 ? undefined : unlike("the sum 42", output)),
  };
}

function cutOffProbe(): Probe {
  const numbers = Array.from({ length: 40 }, (_, index) => index + 1).join();
  return {
    name: "cut-off reply",
    step: {
      prompt: "Write the numbers from 1 to 40, with commas between them, and nothing else.",
      maxOutputTokens: 32,
      maxContinuations: 6,
    },
    judge({ text }, continuations) {
      if (text.match(/\d+/g)?.join() !== numbers) return unlike("the numbers from 1 to 40", text);
      return continuations > 0 ? undefined : "the reply was not cut off, so the output limit of 32 tokens was ignored";
    },
  };
}

interface ProbeOptions {
  adapter: string;
  config: Config;
  /** For all the probes together. */
  maxTotalCostUsd?: number;
}

async function runProbe({ name, step, judge }: Probe, { adapter, ...options }: ProbeOptions): Promise<ProbeResult> {
  const bounds = { maxOutputTokens: 1_024, maxContinuations: 2, timeoutMs: 60_000, retry: { maxAttempts: 2 } };
  const workflow = { id: "check", steps: [{ kind: "agent", id: "probe", adapter, ...bounds, ...step } as const] };
  try {
    const { output, envelope } = await runWorkflow({ workflow, ...options });
    const record = envelope.steps.find(({ id }) => id === "probe");
    return { name, problem: judge(output as Reply, Number(record?.continuations)), envelope };
  } catch (error) {
    if (!RunError.is(error) || error.envelope === undefined) throw error;
    return { name, problem: `${error.code}: ${error.reason}`, envelope: error.envelope };
  }
}

/** Whether a model has a price, without which it cannot be capped. Throws for an adapter that is no usable model. */
export async function isPricedModel(adapter: string, config: Config): Promise<boolean> {
  if ((await checkAdapters({ config }, { adapter, capped: false })) !== "model") {
    throw new RunError("input_invalid", `"${adapter}" takes its turns by itself, and only a model can be checked`);
  }
  return (await findPricing(config, adapter, await findModel({ config }, adapter))) !== undefined;
}

/** Runs the probes one after another, each under what the earlier ones have left of the cap. */
export async function* probeAdapter(options: ProbeOptions): AsyncGenerator<ProbeResult> {
  let left = options.maxTotalCostUsd;
  for (const probe of [textProbe(), toolProbe(), schemaProbe(), cutOffProbe()]) {
    const result = await runProbe(probe, { ...options, maxTotalCostUsd: left });
    if (left !== undefined) left = Math.max(0, left - (result.envelope.metadata.cost_usd ?? 0));
    yield result;
  }
}
