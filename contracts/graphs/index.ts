export type { GraphOutcome, GraphTask, SubmittedGraph, TaskOutcome } from "./graph.js";
export { isSubmittingRunReady, type Settlement, type SettlementReport, type Submitter } from "./settlement.js";
export type { GraphStep } from "./step.js";
