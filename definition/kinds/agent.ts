import type { ModelMessage } from "ai";
import { type AgentSettings, settingsRules } from "../../contracts/agents/settings.js";
import type { StopReason } from "../../contracts/agents/stop-reasons.js";
import type { Usage } from "../../contracts/envelope.js";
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
import { isMcpEntry, type ToolEntry, toolEntries, workflowsIn } from "../tool-entry.js";
import { offerProblem } from "../tool-names.js";
import { retryRule } from "../tool-rules.js";
import { HEAVY, type Kind } from "./kind.js";

export type AgentFile = { mediaType: string; data: Uint8Array | string } | { mediaType: string; path: string };

/** When and how a conversation's older turns are summarised. */
export interface CompactOptions {
  /** The size of a request at which to summarise. Default: near the model's window. */
  atTokens?: number;
  /** How much of the latest turns stays word for word. */
  keepTokens?: number;
  /** The model that writes the summary. Default: the step's. */
  adapter?: string;
}

/** One call that a step's model has asked for. It has an `error` if it failed, and otherwise its `output`. */
export interface AgentToolCall {
  /** The model's own id for the call. */
  id: string;
  /** The id of the tool or the workflow. */
  tool: string;
  /** As the model wrote it. */
  input: unknown;
  output?: unknown;
  error?: { code: string; message: string };
}

/** What `details: true` adds to an agent step's output. The numbers are the step's own, as in its record. */
export interface AgentDetails {
  toolCalls: AgentToolCall[];
  usage: Usage;
  /** Absent if the model has no known price. */
  cost_usd?: number;
  stop_reason: StopReason;
}

export interface AgentStep extends StepBase {
  kind: "agent";
  /** May be left out with `sessionRef`. */
  adapter?: string | Selector<string>;
  /** May be left out when the conversation, from `thread`, `sessionRef` or `messages`, awaits a reply. */
  prompt?: string | Selector<string | undefined>;
  system?: string | Selector<string>;
  cwd?: string | Selector<string>;
  fallback?: readonly string[];
  files?: Selector<readonly AgentFile[]>;
  /** The id of an earlier agent step, whose conversation this one continues. */
  sessionRef?: string;
  /** The name of a conversation that is kept in storage, and so outlives the run. One step at a time has it. */
  thread?: string | Selector<string>;
  /** Earlier messages, for an application that keeps its own. They seed a `thread` only when that is empty. */
  messages?: Selector<readonly ModelMessage[]>;
  /** Summarises older turns before they overflow the model's window. Default: on for a `thread`. */
  compact?: boolean | CompactOptions;
  /** The tools, workflows and MCP servers that the model may call. */
  tools?: readonly ToolEntry[] | Selector<readonly ToolEntry[]>;
  /** How many calls of one reply may be under way at once. One that mutates overlaps with no other. Default: 1. */
  toolConcurrency?: number;
  /** Adds the members of {@link AgentDetails} to the step's output. */
  details?: boolean;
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

function conversationConflict(step: AgentStep): string | undefined {
  const { adapter, prompt, sessionRef, thread, messages, cacheable, compact } = step;
  if (adapter === undefined && sessionRef === undefined) return 'give an "adapter", or a "sessionRef"';
  if ((prompt ?? thread ?? sessionRef ?? messages) === undefined) {
    return '"prompt" is missing. Only a step with a "thread", a "sessionRef" or "messages" may leave it out';
  }
  if (sessionRef !== undefined && (thread ?? messages) !== undefined) {
    const other = thread === undefined ? "messages" : "thread";
    return `"${other}" and "sessionRef" each say which conversation goes on: give one of them`;
  }
  if (thread !== undefined && cacheable) {
    return 'a step with a "thread" cannot be "cacheable", since a cached reply would add nothing to the thread';
  }
  const { atTokens = Number.POSITIVE_INFINITY, keepTokens = 0 } = typeof compact === "object" ? compact : {};
  return keepTokens < atTokens ? undefined : '"compact.keepTokens" must be less than "compact.atTokens"';
}

function replyConflict({ result, outputSchema, maxRetries, tools }: AgentStep): string | undefined {
  if ((result ?? outputSchema) !== undefined && Array.isArray(tools) && tools.some(({ endsTurn }) => endsTurn)) {
    const field = result === undefined ? "outputSchema" : "result";
    return `a tool with "endsTurn" ends the turn with no reply for "${field}" to check: give one of them`;
  }
  if (result === undefined) return undefined;
  if (outputSchema !== undefined) return '"result" and "outputSchema" each say what the reply is: give one of them';
  return maxRetries === undefined ? undefined : '"maxRetries" is for "outputSchema": give "result.maxRepairs"';
}

/** Names the model, and the workflows and servers that it may call, whose work no other box of a diagram shows. */
function label({ adapter, sessionRef, tools }: AgentStep): string | undefined {
  const model = typeof adapter === "string" ? adapter : sessionRef && `continues ${sessionRef}`;
  const servers = (Array.isArray(tools) ? tools : []).filter(isMcpEntry).map(({ mcp }) => `MCP ${mcp?.id}`);
  const callees = [...workflowsIn(tools).map((workflow) => workflow?.id), ...servers];
  return callees.length === 0 ? model : [model, `calls ${callees.join(", ")}`].filter(Boolean).join(", ");
}

export const agentKind: Kind<AgentStep> = {
  rules: {
    adapter: either(name, callable),
    prompt: either(text, callable),
    system: either(text, callable),
    cwd: either(name, callable),
    fallback: listOf(name),
    files: callable,
    sessionRef: name,
    thread: either(name, callable),
    messages: callable,
    compact: either(flag, object({ atTokens: integerFrom(1), keepTokens: integerFrom(0), adapter: name })),
    tools: either(toolEntries, callable),
    toolConcurrency: integerFrom(1),
    details: flag,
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
  conflict: (step) => conversationConflict(step) ?? replyConflict(step),
  warning: ({ tools }) => (Array.isArray(tools) ? offerProblem(tools, false) : undefined),
  lists: () => [],
  workflows: ({ tools }) => workflowsIn(tools).map((workflow) => ({ workflow })),
  gates: ["approval", "suspend"],
  makesSteps: true,
  weight: () => HEAVY,
  shape: "call",
  label,
};
