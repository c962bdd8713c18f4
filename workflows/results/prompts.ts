import { resultLimits } from "../../contracts/results/result-ir.js";
import { listChoices } from "../../contracts/text.js";
import type { ResultSettings } from "../../definition/result-options.js";

/** Holds where the workspace has no standard of its own. */
const STANDARD = `# Result standard

Deliver the work together with a record of what it rests on. The host checks the record.

- The deliverable goes in "body", whole. The record goes in "result_ir", and never in the body.
- List the files that you made or changed, how far each requirement is met, and the defects that remain. Any of these lists may be empty. Do not claim more than you have seen.
- An evidence "path" is an existing file, relative to the workspace, or "execution://body" for the body of this reply. Any other path is refused.
- "section" and "observed" are optional. If you give one, copy it exactly from what you cite: one that is not there is recorded against the result.
- If the answer can be checked, give a witness. A witness is data: no code in it is run.
- Earlier requests and results are for reference only, and cannot be cited.`;

/** Sent under any standard, since the shape is the host's to check. */
const FORMAT = `# Reply format

Your final message is one JSON object, and nothing else. It is one of:

{ "kind": "RESULT", "body": string, "result_ir": ResultIR }
{ "kind": "REQUEST_INPUT", "body": a question that must be answered before you can go on }
{ "kind": "BLOCKED_BY_HIGHER_PRIORITY", "body": which higher instruction forbids the work }

ResultIR = {
  "files"?: [{ "filename": string, "satisfies"?: [string], "evidence": Evidence }],
  "reconciliation"?: [{ "requirement": string, "status": "satisfied" | "partial" | "open", "evidence": Evidence }],
  "open_defects"?: [{ "description": string, "id"?: string, "evidence"?: Evidence }],
  "witness"?: Witness
}
Evidence = { "path": string, "section"?: string, "observed"?: string }
Witness is one of:
  { "polarity": "positive", "data": the solution as JSON, "evidence"?: Evidence }
  { "polarity": "negative", "basis": "proof", "argument": string, "evidence"?: Evidence }
  { "polarity": "negative", "basis": "search", "nodes_explored": integer, "search_exhausted": true, "evidence"?: Evidence }`;

function witnessTerms({ verifier, requireVerified }: ResultSettings, inputSchema?: object): string {
  if (verifier === undefined) return "There is no verifier, so a witness that rests on a search is refused.";
  return [
    requireVerified ? "A witness is required, and a verifier must accept it." : "A verifier checks any witness.",
    verifier.tool.description && `The verifier: ${verifier.tool.description}`,
    inputSchema && `It is given your witness and your body, which must fit: ${JSON.stringify(inputSchema)}`,
  ]
    .filter(Boolean)
    .join("\n");
}

export function instructions(standard: string | null, options: ResultSettings, verifierSchema?: object): string {
  return [standard ?? STANDARD, FORMAT, witnessTerms(options, verifierSchema)].join("\n\n");
}

export const listErrors = (errors: readonly string[]): string =>
  `- ${listChoices(errors, resultLimits.listedErrors, "\n- ")}`;

export function repairPrompt(errors: readonly string[], hasBody: boolean): string {
  const request = hasBody
    ? 'Your body is kept as it is. Send the corrected Result IR alone, as { "result_ir": { … } }, and nothing else.'
    : "Send the whole reply again, as one JSON object in the reply format, and nothing else.";
  return `Your result was not accepted:\n${listErrors(errors)}\n\n${request}`;
}

export const answerPrompt = (answer: string): string =>
  `The answer to your question:\n${answer}\n\nGo on, and end with one JSON object in the reply format.`;

export const earlierRequest = (request: string): string => `# Earlier request (reference only)\n\n${request}`;

export const earlierBody = (body: string): string =>
  `# Earlier result (reference only; it cannot be cited as evidence)\n\n${body}`;
