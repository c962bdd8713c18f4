import type { Ref } from "../contracts/envelope.js";
import type { Limits } from "../contracts/limiter.js";
import type { RetryPolicy } from "../contracts/retry.js";
import type { Schema, SchemaInput, SchemaOutput } from "../contracts/schema.js";

/** When a person must approve a call: always, when the tool `mutates` something, or never (`"auto"`). */
export type ApprovalMode = "always" | "on-mutate" | "auto";

/** How calls reach a worker: an activity each, a local activity each, or one activity for many. */
export type Dispatch = "activity" | "local" | "batch";

/** What a tool declares and a step that calls it may override. */
export interface CallPolicy {
  /** For one attempt. Default: 30,000. */
  timeoutMs?: number;
  retry?: RetryPolicy;
  approval?: ApprovalMode;
  dispatch?: Dispatch;
  taskQueue?: string;
}

/** A contract: what goes in, what comes out, and whether a call is safe to repeat. Drivers implement it. */
export interface Tool<In extends Schema = Schema, Out extends Schema = Schema> extends CallPolicy {
  id: string;
  description: string;
  inputSchema: In;
  outputSchema: Out;
  version?: string;
  /** A second call with the same input does no harm. */
  idempotent?: boolean;
  /** What a call changes in the world, such as `["email:outbox"]`. */
  mutates?: readonly string[];
  /** The id of the driver to prefer. */
  defaultDriver?: string;
  limits?: Limits;
}

export const DEFAULT_TIMEOUT_MS = 30_000;

export function defineTool<In extends Schema, Out extends Schema>(tool: Tool<In, Out>): Tool<In, Out> {
  return { ...tool, timeoutMs: tool.timeoutMs ?? DEFAULT_TIMEOUT_MS, idempotent: tool.idempotent ?? false };
}

export interface ToolCall<Input = unknown> {
  input: Input;
  /** What the step's `context` selector gave. */
  context: unknown;
  /** Aborts on cancellation and on timeout. */
  signal: AbortSignal;
  /** The same for every attempt of one step of one run, and different for every other. */
  idempotencyKey: string;
  /** Counts from 1. */
  attempt: number;
  /** Adds a line to the envelope's `logs`. Takes what `console.log` takes. */
  log(...parts: unknown[]): void;
  /** Adds to the envelope's `artifact_refs`. */
  artifact(ref: Ref): void;
}

export interface Implementation {
  tool: Tool;
  execute(call: ToolCall): unknown;
}

export function implementTool<In extends Schema, Out extends Schema>(
  tool: Tool<In, Out>,
  execute: (call: ToolCall<SchemaOutput<In>>) => SchemaInput<Out> | Promise<SchemaInput<Out>>,
): Implementation {
  return { tool, execute };
}

/** A repeat of this tool's call could do harm, so one whose outcome is unknown needs a person. */
export function isUnrepeatable(tool: Pick<Tool, "mutates" | "idempotent">): boolean {
  return (tool.mutates?.length ?? 0) > 0 && tool.idempotent !== true;
}
