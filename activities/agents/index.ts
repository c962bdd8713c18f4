// `perdure/agents`: the types of what `adapters` and `prices` hold in perdure.config.ts.
export type { Price, TokenPrice } from "../../contracts/agents/adapters.js";
export type { SdkModel } from "../../contracts/agents/config.js";
export type { AcpCommand, AgentSessionHost, AwaitingPolicy, ExternalAdapter } from "../../contracts/agents/external.js";
export type { StopReason } from "../../contracts/agents/stop-reasons.js";
export * from "../results/index.js";
