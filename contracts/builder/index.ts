// The types are exported so that a project which emits declarations can name its workflows.
export type { Binding, Declaration, Exit } from "./facts.js";
export type { Place, Signature } from "./place.js";
export type { StepsBuilder, WorkflowBuilder } from "./steps-builder.js";
export { workflow } from "./workflow.js";
