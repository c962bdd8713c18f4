export { TaskGraph } from "./contracts/graphs/schema.js";
export * from "./contracts/index.js";
export { createFileStepCache } from "./storage/file-step-cache.js";
export type { ApprovalReply, ApprovalRequest, ResumeRequest } from "./worker/in-process/gate-hooks.js";
export { type RunWorkflowArgs, type RunWorkflowResult, runWorkflow } from "./worker/in-process/run-workflow.js";
