export type { AgentFile, AgentStep } from "./step.js";
