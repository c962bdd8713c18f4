import type { StoredFile } from "./agents/adapters.js";
import type { LogEntry, Ref } from "./envelope.js";
import type { Json, JsonObject } from "./json.js";
import type { Retryable } from "./retry.js";
import type { Encoded } from "./values.js";

/**
 * Something that workflow code asks of a worker's Node process, such as calling a tool or storing a value. `Host.call`
 * sends the request, and the handler of the same name in `activities/` answers it. Runs stay on the bundle that started
 * them while workers are upgraded, so a request or a result may gain optional fields, and never lose or change one.
 */
export interface Operation<Request = never, Result = unknown> {
  readonly name: string;
  /** It only waits for a workflow's answer, and so cannot be what kills a worker. It may be lost any number of times. */
  readonly harmless?: true;
  readonly "~types"?: (request: Request) => Result;
}

export function operation<Request, Result>(
  name: string,
  traits?: Pick<Operation, "harmless">,
): Operation<Request, Result> {
  return { name, ...traits };
}

/** The one argument of every Perdure activity. The activity's type is only a label. */
export interface Invocation<Request = unknown> {
  /**
   * With 2, no work may begin until the server has acknowledged a heartbeat with details, so an attempt that times out
   * without one has done nothing. It is a version so that an older worker, which would not keep to that, refuses it.
   */
  v: 1 | 2;
  op: string;
  request: Request;
  /** The workflow's own task queue, if the activity goes to another. */
  from?: string;
}

/** What an attempt reports beside its result, whether or not it succeeds. */
export interface LogsAndArtifacts {
  logs?: Omit<LogEntry, "step">[];
  artifacts?: Ref[];
}

/** Why an attempt failed. On Temporal it is the first detail of the activity's failure. */
export interface Fault extends LogsAndArtifacts {
  code: string;
  message: string;
  retryable: Retryable;
  retryAfterMs?: number;
  data?: JsonObject;
}

/** An attempt's end. One that was lost with its worker may or may not have done its work. */
export type AttemptResult<Result> = { result: Result } | { fault: Fault } | { lost: true };

/** The `type` of the failure of an activity that its worker gave up at shutdown. It counts as lost. */
export const LOST = "perdure.lost";

/** The `type` of the failure of a call that was still blocking its worker at its timeout. It has no details. */
export const BLOCKED = "perdure.blocked";

/** How the message begins with which a worker of any release refuses an invocation that it does not know. */
export const CANNOT_RUN = "this Perdure worker cannot run the activity.";

export interface ToolRequest {
  tool: string;
  driver: string;
  /** The step's path. */
  step: string;
  input: Json;
  context?: Json;
  /** What the idempotency key is derived from, beside the path. */
  keySeed: string;
  attempt: number;
  timeoutMs: number;
  /** A model will read the result, so the files that the call attaches are wanted. */
  forModel?: true;
  /** The tool has no declaration: this is how the driver's MCP server has listed it. */
  listed?: { name: string; readOnly: boolean };
  /** The workflow holds a permit for the call's key, by which the call may start after `delayMs`. */
  permit?: { delayMs: number; rate?: { key: string; gapMs: number } };
}

export interface ToolResult extends LogsAndArtifacts {
  output: Encoded;
  files?: StoredFile[];
}

export const runTool = operation<ToolRequest, ToolResult>("perdure.tool");

/** Runs calls side by side, each to its own end. */
export const runToolBatch = operation<ToolRequest[], AttemptResult<ToolResult>[]>("perdure.batch");

/** Parses a call's input with the tool's real schema. With `ownWhen`, returns what its `approval.when` says of that. */
export const inspectCall = operation<
  Pick<ToolRequest, "tool" | "driver" | "input"> & { ownWhen: boolean },
  { parsed: Encoded } | { verdict: boolean }
>("perdure.approval");

/** Returns the version of another project on the task queue that has the workflow with this id, if there is one. */
export const findOwner = operation<string, string | null>("perdure.owner");

/** Puts a value in storage, and returns a reference to it. */
export const storeValue = operation<Encoded, Encoded>("perdure.store");

/** Returns a value in wire form, with every reference in it resolved. */
export const loadValue = operation<Json, Json>("perdure.load");
