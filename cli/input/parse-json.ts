import type { JSONVisitor } from "jsonc-parser";
import type { Json } from "../../contracts/json.js";
import { decodeValue } from "../../contracts/values.js";
import { INEXACT_NUMBER, isInexact, syntaxError } from "./syntax-error.js";

/** Parses JSON, and decodes its tagged values, such as a `Date`. `source` names the file or the flag in errors. */
export async function parseJson(text: string, source: string): Promise<unknown> {
  let value: Json;
  try {
    value = JSON.parse(text);
  } catch (error) {
    await throwSyntaxError(text, source);
    throw error;
  }
  if (/\d{16}/.test(text)) refuseInexactNumbers(text, source);
  return decodeValue(value);
}

/** Throws the first error that jsonc-parser finds. Those of `JSON.parse` often lack a position, and quote the text. */
async function throwSyntaxError(text: string, source: string): Promise<void> {
  const { visit, printParseErrorCode } = await import("jsonc-parser");
  const invalid = (offset: number, problem: string) => syntaxError(source, text, offset, `not valid JSON: ${problem}`);
  const onError: JSONVisitor["onError"] = (code, offset) => {
    const [name, found, before] = [printParseErrorCode(code), text[offset], text.slice(0, offset).trimEnd()];
    if (found === undefined) throw invalid(offset, "it ends too soon");
    if (name === "InvalidCommentToken") throw invalid(offset, "a comment is not allowed. Remove it.");
    if ("]}".includes(found) && before.endsWith(",")) {
      throw invalid(before.length - 1, "a trailing comma is not allowed. Remove it.");
    }
    if (name === "InvalidSymbol") throw invalid(offset, `unexpected ${JSON.stringify(found)}`);
    const inString = found === '"' && !name.endsWith("Expected") ? " in the string that starts here" : "";
    throw invalid(offset, name.replace(/\B[A-Z]/g, " $&").toLowerCase() + inString);
  };
  visit(text, { onError }, { disallowComments: true });
}

function refuseInexactNumbers(text: string, source: string): void {
  let inString = false;
  for (const { 0: token, index } of text.matchAll(/\\.|"|-?\d[\d.eE+-]*/g)) {
    if (token === '"') inString = !inString;
    else if (!inString && isInexact(token)) throw syntaxError(source, text, index, INEXACT_NUMBER);
  }
}
