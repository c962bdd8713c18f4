import { parseDocument, visit } from "yaml";
import { messageOf } from "../../contracts/errors.js";
import { UsageError } from "../exit.js";
import { INEXACT_NUMBER, isInexact, syntaxError } from "./syntax-error.js";

export function parseYaml(raw: string, source: string): unknown {
  // The parser does not take a lone carriage return for the line break that YAML says it is.
  const text = raw.replace(/\r\n?/g, "\n");
  const document = parseDocument(text, { prettyErrors: false, merge: true });
  // A warning counts as an error: it means an unknown tag, whose value would be misread.
  const [error] = [...document.errors, ...document.warnings];
  if (error !== undefined) {
    const problem = error.code === "MULTIPLE_DOCS" ? "a second document begins here" : error.message;
    throw syntaxError(source, text, error.pos[0], `not valid YAML: ${problem}`);
  }
  if (document.contents === null) throw new UsageError(`${source} holds only comments`);
  visit(document, {
    Scalar(_key, { value, source: written = "", range }): void {
      if (typeof value === "number" && isInexact(written))
        throw syntaxError(source, text, range?.[0] ?? 0, INEXACT_NUMBER);
    },
  });
  try {
    return document.toJS();
  } catch (error) {
    throw new UsageError(`${source}: not valid YAML: ${messageOf(error)}`);
  }
}
