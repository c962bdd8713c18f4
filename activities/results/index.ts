export type * from "../../contracts/results/index.js";
export { type Verification, type VerifyOptions, verifyResult } from "./verify-result.js";
