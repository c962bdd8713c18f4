import type { Ref } from "../contracts/envelope.js";
import { RunError } from "../contracts/errors.js";
import { isRecord } from "../contracts/json.js";
import type { Limits } from "../contracts/limiter.js";
import type { RetryPolicy } from "../contracts/retry.js";
import type { Schema, SchemaInput, SchemaOutput } from "../contracts/schema.js";
import type { Approval } from "./approval.js";
import { type Driver, defineDriver } from "./driver.js";

/** How calls reach a worker: an activity each, a local activity each, or one activity for many. */
export type Dispatch = "activity" | "local" | "batch";

/** What a tool declares and a step that calls it may override. */
export interface CallPolicy<Input = unknown> {
  /** For one attempt. Default: 30,000. */
  timeoutMs?: number;
  retry?: RetryPolicy;
  approval?: Approval<Input>;
  dispatch?: Dispatch;
  taskQueue?: string;
}

/** What goes in, what comes out, and whether a call is safe to repeat. Drivers implement it. */
export interface Tool<In extends Schema = Schema, Out extends Schema = Schema> extends CallPolicy<SchemaOutput<In>> {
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
  limits?: ToolLimits<SchemaOutput<In>>;
}

export interface ToolLimits<Input = unknown> extends Limits {
  /** Gives each key, such as a customer's id, a limit of its own. */
  key?(input: Input): string;
}

export const DEFAULT_TIMEOUT_MS = 30_000;

/** A tool that has its own implementation, and so needs no driver. */
export interface ExecutableTool<In extends Schema = Schema, Out extends Schema = Schema> extends Tool<In, Out> {
  execute(call: Required<ToolCall<SchemaOutput<In>>>): SchemaInput<Out> | Promise<SchemaInput<Out>>;
}

let inSelector = false;

/** Calls a selector or a body. It may not define a tool's `execute`, since a worker knows only those of the top level. */
export function asSelector<T>(call: () => T): T {
  inSelector = true;
  try {
    return call();
  } finally {
    leaveSelector();
  }
}

/** A selector that Temporal has stopped runs no `finally`, so this is called before a run's modules are loaded too. */
export function leaveSelector(): void {
  inSelector = false;
}

const anyValue: Schema = { "~standard": { validate: (value) => ({ value }) } };

/** Returns the contract of a tool that an MCP server has listed. The server checks its input and its output. */
export function listedTool(id: string, { readOnly }: { readOnly: boolean }): Tool {
  return { id, description: "", inputSchema: anyValue, outputSchema: anyValue, mutates: readOnly ? [] : [`mcp:${id}`] };
}

/**
 * Defines a tool. With `execute`, the tool is its own driver, and a step can call it without `candidates`. Without,
 * it is a contract for drivers to implement. Call this at the top level of a module, where a worker finds it.
 *
 * @example
 * const shout = defineTool({
 *   id: "text.shout",
 *   description: "Puts text in capitals.",
 *   inputSchema: z.string(),
 *   execute: ({ input }) => input.toUpperCase(),
 * });
 */
export function defineTool<In extends Schema, Output>(
  tool: Omit<Tool<In>, "outputSchema"> & {
    outputSchema?: undefined;
    execute(call: Required<ToolCall<SchemaOutput<In>>>): Output;
  },
): ExecutableTool<In, Schema<Awaited<Output>>>;
// `Execute` is a parameter so that the compiler keeps literal types in what it returns, as an enum in `Out` needs.
export function defineTool<In extends Schema, Out extends Schema, Execute extends ExecutableTool<In, Out>["execute"]>(
  tool: Tool<In, Out> & { execute: Execute },
): ExecutableTool<In, Out>;
export function defineTool<In extends Schema, Out extends Schema>(
  tool: Tool<In, Out> & Partial<ExecutableTool<In, Out>>,
): Tool<In, Out>;
export function defineTool(given: Partial<Tool>): Tool {
  const tool = {
    ...given,
    timeoutMs: given.timeoutMs ?? DEFAULT_TIMEOUT_MS,
    idempotent: given.idempotent ?? false,
  } as Tool;
  if (hasExecute(tool)) {
    if (inSelector) {
      const remedy = 'Define it at the top level of a module, and pass what varies in its "input"';
      throw new RunError("invalid_workflow", `the tool "${tool.id}" is defined in a body or a selector. ${remedy}`);
    }
    tool.outputSchema ??= anyValue;
    defineDriver(ownDriver(tool));
  }
  return tool;
}

export function hasExecute(tool: unknown): tool is ExecutableTool {
  return isRecord(tool) && typeof tool.execute === "function" && typeof tool.id === "string";
}

/** Returns the driver that a tool with `execute` is. It has the tool's id. */
export function ownDriver(tool: ExecutableTool): Driver {
  const { id, description, execute } = tool;
  return {
    id,
    name: id,
    description,
    kind: "builtin",
    implements: [{ tool: id }],
    implementations: [{ tool, execute }],
  };
}

/** A file for a model, as bytes or in base64. `name` is told to the model. */
export interface ToolFile {
  mediaType: string;
  data: Uint8Array | string;
  name?: string;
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
  /**
   * Gives an image or another file to the model that made the call, beside the output. A tool step ignores it. Perdure
   * always passes it, and only a call that a test builds by hand may lack it.
   */
  attach?(file: ToolFile): void;
}

export interface Implementation {
  tool: Tool;
  execute(call: ToolCall): unknown;
}

export function implementTool<In extends Schema, Out extends Schema>(
  tool: Tool<In, Out>,
  execute: (call: Required<ToolCall<SchemaOutput<In>>>) => SchemaInput<Out> | Promise<SchemaInput<Out>>,
): Implementation {
  return { tool, execute };
}

export const mutates = (tool: Pick<Tool, "mutates">): boolean => (tool.mutates?.length ?? 0) > 0;

/** A repeat of this tool's call could do harm, so one whose outcome is unknown needs a person. */
export function isUnrepeatable(tool: Pick<Tool, "mutates" | "idempotent">): boolean {
  return mutates(tool) && tool.idempotent !== true;
}
