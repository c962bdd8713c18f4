export type { AgentSettings, ToolChoice } from "./contracts/agents/settings.js";
export { TaskGraph } from "./definition/graphs/schema.js";
export * from "./definition/index.js";
export { createFileStepCache } from "./storage/file-step-cache.js";
export type { ApprovalReply, ApprovalRequest, ResumeRequest } from "./worker/in-process/gate-hooks.js";
export { type RunWorkflowArgs, type RunWorkflowResult, runWorkflow } from "./worker/in-process/run-workflow.js";
