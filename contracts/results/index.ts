export type { ResultOptions } from "./options.js";
export type { Evidence, ResultIR, ResultOutput, Verdict, Witness } from "./result-ir.js";
export type { VerifierAnswer, VerifierInput } from "./witness.js";
