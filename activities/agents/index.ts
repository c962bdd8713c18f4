// `perdure/agents`: the types of what `adapters` and `prices` hold in perdure.config.ts.
export type { Price, TokenPrice } from "../../contracts/agents/adapters.js";
export type { AwaitingPolicy } from "../../contracts/agents/external-turn.js";
export type { StopReason } from "../../contracts/agents/stop-reasons.js";
export type { Evidence, ResultIR, ResultOutput, Verdict, Witness } from "../../contracts/results/result-ir.js";
export type { VerifierAnswer, VerifierInput } from "../../contracts/results/witness.js";
export type { SdkModel } from "../../definition/agent-config.js";
export type { AcpCommand, AgentSessionHost, ExternalAdapter } from "../../definition/external-adapter.js";
export type { ResultOptions } from "../../definition/result-options.js";
export { type Verification, type VerifyOptions, verifyResult } from "../results/verify-result.js";
