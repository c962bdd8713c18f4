import { invalidSignature, needsSignatures } from "../gemini-signatures.js";
import { fieldsOf, listOf, partsWith, type RequestContext, type RequestFields } from "../protocol.js";
import { invalidToolNames } from "./rules.js";
import { geminiOpenApi, outsideSubset, resolvable } from "./schemas.js";

const isEmpty = (part: RequestFields): boolean => part.text === "" && !part.thoughtSignature;

/** A turn begins with each message of the user's that is not a function's response. */
const beginsTurn = ({ role, parts }: RequestFields): boolean =>
  role !== "model" && partsWith("functionResponse", parts).length === 0;

/** Calls need no ids here: responses are matched to them by their number and order. */
function* invalidContents(contents: RequestFields[], model: string): Iterable<string> {
  if (contents.length === 0) yield "contents is not specified";
  const turnStart = contents.findLastIndex(beginsTurn);
  let calls = 0;
  for (const [i, { parts }] of contents.entries()) {
    const place = `contents[${i}]`;
    if (listOf(parts).every(isEmpty)) yield `${place}.parts must not be empty`;
    if (partsWith("functionResponse", parts).length !== calls) {
      yield `${place}: the number of function response parts must equal the number of function call parts before them`;
    }
    calls = partsWith("functionCall", parts).length;
    if (calls === 0) continue;
    if (i === 0 || contents[i - 1]?.role === "model") {
      yield `${place}: a function call turn must come immediately after a user turn or a function response turn`;
    }
    const first = listOf(parts).find((part) => "functionCall" in part);
    if (i > turnStart) yield* invalidSignature(first?.thoughtSignature, model, place);
  }
  if (calls > 0) yield `contents[${contents.length - 1}]: a function call has no response after it`;
}

/** What the Gemini API refuses. */
export function* googleRefusals(body: RequestFields, { model }: RequestContext): Iterable<string> {
  yield* invalidContents(listOf(body.contents), model);
  const functions = listOf(body.tools).flatMap((tool) => listOf(tool.functionDeclarations));
  const { allowedFunctionNames: chosen = [] } = fieldsOf(fieldsOf(body.toolConfig).functionCallingConfig);
  yield* invalidToolNames(
    functions.map(({ name }) => name),
    /^[a-zA-Z_][\w.:-]{0,127}$/,
    [chosen].flat(),
  );
  for (const { name, parameters, parametersJsonSchema } of functions) {
    yield* outsideSubset(parameters, `${name}.parameters`, geminiOpenApi);
    yield* outsideSubset(parametersJsonSchema, `${name}.parametersJsonSchema`, resolvable);
  }
  const { responseMimeType, responseSchema, responseJsonSchema } = fieldsOf(body.generationConfig);
  yield* outsideSubset(responseSchema, "responseSchema", geminiOpenApi);
  yield* outsideSubset(responseJsonSchema, "responseJsonSchema", resolvable);
  if (functions.length > 0 && responseMimeType === "application/json" && !needsSignatures(model)) {
    yield "Function calling with a response mime type: 'application/json' is unsupported";
  }
}
