// What `perdure` exports that can run anywhere. Inside a workflow bundle, this module stands in for the package.
export type { StopReason } from "../contracts/agents/stop-reasons.js";
export type { StepCache, StepCacheEntry } from "../contracts/cache.js";
export type * from "../contracts/envelope.js";
export { RunError, ToolError } from "../contracts/errors.js";
export type { Decision, GateEvent, PendingGate, Receipt, ResumeEvent, UnusedEvent } from "../contracts/gates.js";
export type { GraphOutcome, GraphTask, SubmittedGraph, TaskOutcome } from "../contracts/graphs/graph.js";
export {
  isSubmittingRunReady,
  type Settlement,
  type SettlementReport,
  type Submitter,
} from "../contracts/graphs/settlement.js";
export type { Json } from "../contracts/json.js";
export type { Limits } from "../contracts/limiter.js";
export { normalizeEnvelope, normalizeStatus } from "../contracts/normalize-envelope.js";
export type { Evidence, ResultIR, ResultOutput, Verdict, Witness } from "../contracts/results/result-ir.js";
export type { VerifierAnswer, VerifierInput } from "../contracts/results/witness.js";
export type { RetryPolicy } from "../contracts/retry.js";
export type { RunOptions } from "../contracts/run-options.js";
export type { Schema } from "../contracts/schema.js";
export type { Approval, ApprovalPolicy } from "./approval.js";
// A project that emits declarations needs the builder's types in order to name its workflows.
export type { Binding, Declaration, Exit } from "./builder/facts.js";
export type { ListContext as Place, Signature } from "./builder/list-context.js";
export type { ReturningWorkflow, StepsBuilder, WorkflowBuilder } from "./builder/steps-builder.js";
export { workflow } from "./builder/workflow.js";
export { type Driver, type DriverCard, type DriverKind, defineDriver } from "./driver.js";
export type { AgentSessionHost } from "./external-adapter.js";
export type { AgentDetails, AgentFile, AgentStep, AgentToolCall, CompactOptions } from "./kinds/agent.js";
export type { ApprovalOutput, ApprovalStep, Vote } from "./kinds/approval.js";
export type { BranchStep } from "./kinds/branch.js";
export type { EndStep } from "./kinds/end.js";
export type { FanOutStep, ItemResult, TolerantFanOutResult } from "./kinds/fan-out.js";
export type { GraphStep } from "./kinds/graph.js";
export type { GroupStep } from "./kinds/group.js";
export type { Step, Step as RunStep, StepKind, StepOf } from "./kinds/index.js";
export type { LoopStep } from "./kinds/loop.js";
export type { MapStep } from "./kinds/map.js";
export type { ParallelStep } from "./kinds/parallel.js";
export type { PipelineStep, Stage } from "./kinds/pipeline.js";
export type { RaceOutput, RaceStep } from "./kinds/race.js";
export type { SleepStep } from "./kinds/sleep.js";
export type { SubworkflowStep } from "./kinds/subworkflow.js";
export type { SuspendStep } from "./kinds/suspend.js";
export type { ToolStep } from "./kinds/tool.js";
export type { TransformStep } from "./kinds/transform.js";
export type { ResultOptions } from "./result-options.js";
export type { Bindings, Selector, StepBase, WorkflowOutcome } from "./step.js";
export type { ToolLimits } from "./tool.js";
export {
  defineTool,
  type ExecutableTool,
  type Implementation,
  implementTool,
  type Tool,
  type ToolCall,
  type ToolFile,
} from "./tool.js";
export type { ToolEntry } from "./tool-entry.js";
export type { ToolRef, ToolRoute } from "./tool-route.js";
export type { Tenancy } from "./workflow.js";
export {
  defineWorkflow,
  type InputOf,
  type OutputOf,
  type Workflow,
  type Workflow as RuntimeWorkflow,
} from "./workflow.js";
