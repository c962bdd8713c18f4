import { type AgentSettings, settingsRules } from "../../contracts/agents/settings.js";
import type { RetryPolicy } from "../../contracts/retry.js";
import {
  callable,
  duration,
  either,
  flag,
  integerFrom,
  listOf,
  name,
  object,
  oneOf,
  required,
  schema,
  temporalName,
  text,
} from "../../contracts/rules.js";
import type { Schema } from "../../contracts/schema.js";
import { type ResultOptions, resultRule } from "../result-options.js";
import type { Selector, StepBase } from "../step.js";
import type { ToolRef } from "../tool-route.js";
import { retryRule, toolRef } from "../tool-rules.js";
import { HEAVY, type Kind } from "./kind.js";

export type AgentFile = { mediaType: string; data: Uint8Array | string } | { mediaType: string; path: string };

export interface AgentStep extends StepBase {
  kind: "agent";
  /** May be left out with `sessionRef`. */
  adapter?: string | Selector<string>;
  prompt: string | Selector<string>;
  system?: string | Selector<string>;
  cwd?: string | Selector<string>;
  fallback?: readonly string[];
  files?: Selector<readonly AgentFile[]>;
  /** The id of an earlier agent step, whose conversation this one continues. */
  sessionRef?: string;
  tools?: readonly ToolRef[];
  /** Goes to the agent's tools, and never to the model. */
  context?: Selector;
  outputSchema?: Schema;
  /** Re-prompts after a reply that fails `outputSchema`. Default: 2. */
  maxRetries?: number;
  /** Asks for a deliverable with a Result IR, whose evidence is checked against `cwd`. */
  result?: true | ResultOptions;
  /** Tool rounds and continuations in one turn. Default: 16. */
  maxContinuations?: number;
  maxOutputTokens?: number;
  settings?: AgentSettings | Selector<AgentSettings | undefined>;
  /** Whether to ask Anthropic to cache the prompt. Default: wherever the conversation may go on. */
  promptCache?: boolean;
  /** What answers a coding agent's permission request. Default: `"escalate"`, to a gate. */
  policy?: { awaiting: "auto-allow" | "escalate" | "fail" };
  timeoutMs?: number;
  retry?: RetryPolicy;
  cacheable?: boolean;
  taskQueue?: string;
}

export const agentKind: Kind<AgentStep> = {
  rules: {
    adapter: either(name, callable),
    prompt: required(either(text, callable)),
    system: either(text, callable),
    cwd: either(name, callable),
    fallback: listOf(name),
    files: callable,
    sessionRef: name,
    tools: listOf(toolRef),
    context: callable,
    outputSchema: schema,
    maxRetries: integerFrom(0),
    result: resultRule,
    maxContinuations: integerFrom(0),
    maxOutputTokens: integerFrom(1),
    settings: either(object(settingsRules), callable),
    promptCache: flag,
    policy: object({ awaiting: required(oneOf("auto-allow", "escalate", "fail")) }),
    timeoutMs: duration,
    retry: retryRule,
    cacheable: flag,
    taskQueue: temporalName,
  },
  conflict({ adapter, sessionRef, result, outputSchema, maxRetries }) {
    if (adapter === undefined && sessionRef === undefined) return 'give an "adapter", or a "sessionRef"';
    if (result === undefined) return undefined;
    if (outputSchema !== undefined) return '"result" and "outputSchema" each say what the reply is: give one of them';
    return maxRetries === undefined ? undefined : '"maxRetries" is for "outputSchema": give "result.maxRepairs"';
  },
  lists: () => [],
  gates: ["approval", "suspend"],
  makesSteps: true,
  weight: () => HEAVY,
  shape: "call",
  label: ({ adapter, sessionRef }) => (typeof adapter === "string" ? adapter : sessionRef && `continues ${sessionRef}`),
};
