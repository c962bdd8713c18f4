import { jsonIn } from "../../contracts/agents/reply-json.js";
import { messageOf, RunError } from "../../contracts/errors.js";
import type { Inspection, InspectRequest } from "../../contracts/results/operations.js";
import { encodeValue } from "../../contracts/values.js";
import { checkCitations } from "./check-citations.js";
import { deliveredBody, normalizeReply, repairedReply } from "./normalize.js";
import { resolvePaths } from "./resolve-paths.js";
import { checkShape } from "./shape.js";
import { Workspace } from "./workspace.js";

/** A witness's data is free in form, so it may nest deeper than any step's output can. */
function unstorable(witness: unknown): string | undefined {
  try {
    encodeValue({ output: { result_ir: { witness } } });
    return undefined;
  } catch (error) {
    return `result_ir.witness: ${RunError.is(error) ? error.reason : messageOf(error)}`;
  }
}

/**
 * Checks all of a reply but its witness, in four stages: normalise, check the shape, resolve paths, check citations.
 */
export async function inspect(request: InspectRequest, signal?: AbortSignal): Promise<Inspection> {
  const workspace = await Workspace.open(request.workspace);
  const unread = { findings: [], refs: { evidence: [], artifacts: [] } };
  const json = jsonIn(request.text);
  if (json.problem !== undefined) return { ...unread, body: request.body, errors: [`reply: ${json.problem}`] };

  const given = request.body === undefined ? normalizeReply(json.value) : repairedReply(json.value, request.body);
  const body = request.body ?? deliveredBody(given);
  const shape = checkShape(given);
  if ("errors" in shape) return { ...unread, body, errors: shape.errors };
  const { reply } = shape;
  if (reply.kind !== "RESULT") return { ...unread, reply, errors: [] };
  const tooDeep = unstorable(reply.result_ir.witness);
  if (tooDeep !== undefined) return { ...unread, body, errors: [tooDeep] };

  const resolved = await resolvePaths(reply.result_ir, workspace);
  const checked = await checkCitations(resolved, { body: reply.body, root: workspace.root, signal });
  return { ...checked, reply, body, errors: resolved.errors };
}
