// What `perdure` exports that can run anywhere. Inside a workflow bundle, this module stands in for the package.
export * from "./agents/index.js";
export * from "./builder/index.js";
export type { StepCache, StepCacheEntry } from "./cache.js";
export { type Driver, type DriverCard, type DriverKind, defineDriver } from "./drivers.js";
export type * from "./envelope.js";
export { RunError, ToolError } from "./errors.js";
export type { Decision, GateEvent, PendingGate, Receipt, ResumeEvent } from "./gates.js";
export * from "./graphs/index.js";
export type { Json } from "./json.js";
export { normalizeEnvelope } from "./normalize-envelope.js";
export { normalizeStatus } from "./normalize-status.js";
export type { RetryPolicy } from "./retry.js";
export type { RunOptions } from "./run-options.js";
export type { Schema } from "./schema.js";
export type * from "./steps.js";
export type { Step as RunStep } from "./steps.js";
export { defineTool, type Implementation, implementTool, type Limits, type Tool, type ToolCall } from "./tools.js";
export {
  defineWorkflow,
  type InputOf,
  type OutputOf,
  type Workflow,
  type Workflow as RuntimeWorkflow,
} from "./workflow.js";
