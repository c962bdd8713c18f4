import { BODY_PATH, type Evidence, type FileItem, type ResultIR } from "../../contracts/results/result-ir.js";
import { clip } from "../../contracts/text.js";
import type { Located, Workspace, WorkspaceFile } from "./workspace.js";

export const BODY = { found: "body", name: BODY_PATH } as const;

export type Target = WorkspaceFile | typeof BODY;

export interface Citation {
  /** The path of `evidence` within the reply, such as `result_ir.files[0].evidence`. */
  field: string;
  /** What it is evidence of. */
  claim: string;
  evidence: Evidence;
  target: Target;
}

export interface Resolved {
  citations: Citation[];
  /** A file without a `target` was not delivered. */
  files: { field: string; item: FileItem; target?: Target }[];
  errors: string[];
}

const refusals = {
  outside: "leads outside the workspace",
  nothing: "does not exist in the workspace",
  other: "is not a regular file",
  url: "is not a file's path",
};

export const quoted = (text: string): string => JSON.stringify(clip(text, 200));

/** Yields each item of a result that may have evidence: its field, what it claims, and that evidence. */
function* claimsOf(ir: ResultIR): Iterable<[field: string, claim: string, evidence?: Evidence]> {
  for (const [index, { filename, evidence }] of ir.files.entries()) yield [`files[${index}]`, filename, evidence];
  for (const [index, { requirement, status, evidence }] of ir.reconciliation.entries()) {
    yield [`reconciliation[${index}]`, `${status}: ${requirement}`, evidence];
  }
  for (const [index, { description, evidence }] of ir.open_defects.entries()) {
    yield [`open_defects[${index}]`, `defect: ${description}`, evidence];
  }
  yield ["witness", "witness", ir.witness?.evidence];
}

/** Finds the file that each path in a result names, without reading any. */
export async function resolvePaths(ir: ResultIR, workspace: Workspace): Promise<Resolved> {
  const resolved: Resolved = { citations: [], files: [], errors: [] };
  const find = async (path: string): Promise<Located | typeof BODY | { found: "url" }> =>
    path === BODY_PATH ? BODY : /^[a-z][a-z\d+.-]+:\/\//i.test(path) ? { found: "url" } : workspace.locate(path);
  const refuse = (field: string, path: string, why: keyof typeof refusals): void => {
    const remedy = `Give a file's path relative to the workspace, or "${BODY_PATH}"`;
    resolved.errors.push(`${field}: ${quoted(path)} ${refusals[why]}. ${remedy}`);
  };

  for (const [index, item] of ir.files.entries()) {
    const field = `result_ir.files[${index}].filename`;
    const target = await find(item.filename);
    if (target.found === "file" || target.found === "body") resolved.files.push({ field, item, target });
    else if (target.found !== "nothing") refuse(field, item.filename, target.found);
    // A model without tools can deliver a file only by writing it out in the body.
    else resolved.files.push({ field, item, target: item.evidence.path === BODY_PATH ? BODY : undefined });
  }
  for (const [item, claim, evidence] of claimsOf(ir)) {
    if (evidence === undefined) continue;
    const field = `result_ir.${item}.evidence`;
    const target = await find(evidence.path);
    if (target.found === "file" || target.found === "body") resolved.citations.push({ field, claim, evidence, target });
    else refuse(`${field}.path`, evidence.path, target.found);
  }
  return resolved;
}
