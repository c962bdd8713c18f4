// Relies on: the code that jiti's `transform` returns.
//
// Perdure evaluates the user's files itself, so that it can load them afresh and see what each one imports. jiti does not
// document the names that its output expects in scope, nor that a syntax error comes back as code and is not thrown.
import { dirname } from "node:path";
import { runInThisContext } from "node:vm";
import type { Jiti } from "jiti";

const PARAMETERS = "exports, require, module, __filename, __dirname, jitiImport, jitiESMResolve";

/** Compiles a module and evaluates it, which fills in its `exports`. Returns its syntax error if it has one. */
export async function evaluateWithJiti(
  jiti: Jiti,
  module: { file: string; source: string; exports: unknown },
  importModule: (specifier: unknown) => Promise<unknown>,
): Promise<{ line: number; column: number; message: string } | undefined> {
  const { file, source } = module;
  const code = jiti.transform({ source, filename: file, ts: file.endsWith("ts"), async: true, retainLines: true });
  const syntaxError = /^exports\.__JITI_ERROR__ = (.*)/.exec(code)?.[1];
  if (syntaxError !== undefined) return JSON.parse(syntaxError);
  const run = runInThisContext(`(async function (${PARAMETERS}) { ${code}\n})`, { filename: file });
  await run(module.exports, jiti, module, file, dirname(file), importModule, jiti.esmResolve);
}
