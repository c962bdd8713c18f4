import { randomUUID } from "node:crypto";
import { RunError } from "../../contracts/errors.js";
import { isRecord } from "../../contracts/json.js";
import { jsonSchemaOf } from "../../contracts/json-schema/describe.js";
import { withRevived } from "../../contracts/json-schema/revive.js";
import type { ToolRequest } from "../../contracts/operations.js";
import type { ResultIR, Verdict } from "../../contracts/results/result-ir.js";
import { checkWitness, type VerifierAnswer, type VerifierInput } from "../../contracts/results/witness.js";
import { callable, checkOptions, either, flag, name, refined, required, rule } from "../../contracts/rules.js";
import { encodeValue } from "../../contracts/values.js";
import { policyOf } from "../../definition/approval.js";
import type { Driver } from "../../definition/driver.js";
import { DEFAULT_TIMEOUT_MS, mutates } from "../../definition/tool.js";
import { driverOf, routeOf, type ToolRef, type ToolRoute } from "../../definition/tool-route.js";
import { toolRef } from "../../definition/tool-rules.js";
import { memoryStorage } from "../../storage/memory-storage.js";
import { readValue } from "../../storage/values.js";
import { toFault } from "../handler.js";
import { callTool } from "../tools.js";
import { zodConverters } from "../zod-converters.js";
import { inspect } from "./inspect.js";

export interface VerifyOptions {
  /** The folder whose files the reply may cite. */
  workspace: string;
  verifier?: ToolRef | ((input: VerifierInput) => VerifierAnswer | Promise<VerifierAnswer>);
  requireVerified?: boolean;
}

/** Any of `errors` makes `ok` false, and `findings` do not. Each string begins with its field. */
export type Verification = { findings: string[]; errors: string[]; verdict: Verdict } & (
  | { ok: true; body: string; result_ir: ResultIR }
  | { ok: false; body: string | undefined; result_ir: ResultIR | undefined }
);

const optionRules = {
  workspace: required(name),
  verifier: refined(either(callable, rule("an object", isRecord)), (value, walker) =>
    isRecord(value) ? walker.check(toolRef, value) : value,
  ),
  requireVerified: flag,
};

/** Calls a verifier that is a tool, once, with the tool's schemas and timeout. */
async function callVerifier(route: ToolRoute, input: unknown): Promise<unknown> {
  const { tool } = route;
  if (policyOf(tool.approval, mutates(tool)) !== undefined) {
    throw new RunError("hook_missing", `tool "${tool.id}" needs approval, and verifyResult has nobody to ask`);
  }
  const driver = driverOf(route) as Driver;
  const request: ToolRequest = {
    ...{ tool: tool.id, driver: driver.id, step: "verifier", keySeed: randomUUID(), attempt: 1 },
    input: encodeValue(input, "input").wire,
    timeoutMs: tool.timeoutMs ?? DEFAULT_TIMEOUT_MS,
  };
  const context = { driver, storage: memoryStorage(), signal: new AbortController().signal };
  const { output } = await callTool({ drivers: new Map() }, request, context).catch((error) => {
    throw RunError.from(toFault(error));
  });
  return readValue(context.storage, output.wire);
}

/** Returns a verifier that calls a tool, with the witness's dates and the like revived. */
function asFunction(route: ToolRoute): (given: VerifierInput) => Promise<unknown> {
  const described = jsonSchemaOf(route.tool.inputSchema, zodConverters);
  return (given) => withRevived(described, given, (input) => callVerifier(route, input));
}

/**
 * Checks a reply from anywhere, as an agent step with `result` does. `reply` is the model's text, or the JSON value
 * in it. A bad reply resolves with `ok: false`; bad options, or a verifier that fails, reject.
 */
export async function verifyResult(reply: unknown, options: VerifyOptions): Promise<Verification> {
  checkOptions("verifyResult", options ?? {}, optionRules);
  const { workspace, verifier, requireVerified } = options;
  const text = typeof reply === "string" ? reply : JSON.stringify(reply ?? null);
  const { reply: read, body, errors, findings } = await inspect({ text, workspace });
  if (read?.kind !== "RESULT") {
    if (read !== undefined) errors.push(`kind: is "${read.kind}", so the reply holds no result`);
    return { ok: false, body: read?.body ?? body, result_ir: undefined, findings, errors, verdict: "unwitnessed" };
  }
  const verify = typeof verifier === "object" ? asFunction(routeOf(verifier)) : verifier;
  const { result_ir } = read;
  const { verdict, error } = await checkWitness(
    { witness: result_ir.witness, body: read.body },
    { verify, requireVerified },
  );
  if (error !== undefined) errors.push(error);
  return { ok: errors.length === 0, body: read.body, result_ir, findings, errors, verdict };
}
