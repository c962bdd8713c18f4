import { parseDocument, visit } from "yaml";
import { messageOf } from "../../contracts/errors.js";
import { UsageError } from "../exit.js";
import { faultAt, INEXACT_NUMBER, isInexact } from "./syntax-error.js";

export function parseYaml(source: string, place: string): unknown {
  // The parser does not take a lone carriage return for the line break that YAML says it is.
  const text = source.replace(/\r\n?/g, "\n");
  const document = parseDocument(text, { prettyErrors: false, merge: true });
  // A warning is a tag that we do not know, whose value would be read as something else.
  const [fault] = [...document.errors, ...document.warnings];
  if (fault !== undefined) {
    const problem = fault.code === "MULTIPLE_DOCS" ? "a second document begins here" : fault.message;
    throw faultAt(place, text, fault.pos[0], `not valid YAML: ${problem}`);
  }
  if (document.contents === null) throw new UsageError(`${place} holds only comments`);
  visit(document, {
    Scalar(_key, { value, source: written = "", range }): void {
      if (typeof value === "number" && isInexact(written)) throw faultAt(place, text, range?.[0] ?? 0, INEXACT_NUMBER);
    },
  });
  try {
    return document.toJS();
  } catch (error) {
    throw new UsageError(`${place}: not valid YAML: ${messageOf(error)}`);
  }
}
