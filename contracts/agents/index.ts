export type * from "../results/index.js";
export type { AgentSessionHost } from "./external.js";
export type { AgentFile, AgentStep } from "./step.js";
export type { StopReason } from "./stop-reasons.js";
