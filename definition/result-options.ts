import { isRecord, type Json } from "../contracts/json.js";
import { flag, integerFrom, type Rule } from "../contracts/rules.js";
import { routeOf, type ToolRef, type ToolRoute } from "./tool-route.js";
import { toolRef } from "./tool-rules.js";

export interface ResultOptions {
  /** Turns in which the agent may mend what blocks. Default: 1. */
  maxRepairs?: number;
  /** A tool that is given `{ witness, body }` and answers `{ valid, reason? }`. */
  verifier?: ToolRef;
  /** Blocks any verdict but `verified`. */
  requireVerified?: boolean;
}

export const resultRule: Rule = {
  wanted: "true or an object",
  holds: (value) => value === true || isRecord(value),
  fields: { maxRepairs: integerFrom(0), verifier: toolRef, requireVerified: flag },
};

/** {@link ResultOptions}, with the verifier as a route. */
export interface ResultSettings extends ResultOptions {
  verifier?: ToolRoute;
}

export function resultSettingsOf(result: true | ResultOptions): ResultSettings {
  return result === true ? {} : { ...result, verifier: result.verifier && routeOf(result.verifier) };
}

/** What the cache must tell apart, so that a result is never reused under a stricter check than it has passed. */
export function resultIdentity(result: true | ResultOptions | undefined): Json {
  if (result === undefined) return null;
  const { verifier, requireVerified = false } = resultSettingsOf(result);
  return [verifier?.tool.id ?? null, verifier?.tool.version ?? null, requireVerified];
}
