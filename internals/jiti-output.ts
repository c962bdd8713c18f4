// Relies on: the code that jiti's `transform` returns, and that it takes a plugin for the Babel inside it.
//
// Perdure evaluates the user's files itself, so that it can load them afresh and see what each one imports. jiti does not
// document the names that its output expects in scope, nor that a syntax error comes back as code and is not thrown.
import { SourceMap } from "node:module";
import { dirname } from "node:path";
import { runInThisContext } from "node:vm";
import type { Jiti } from "jiti";

const PARAMETERS = "exports, require, module, __filename, __dirname, jitiImport, jitiESMResolve";

interface BabelNode {
  loc?: Record<"start" | "end", { line: number; column: number }> | null;
}

interface Babel {
  types: { traverseFast(root: BabelNode, visit: (node: BabelNode) => void): void };
}

/** A Babel plugin that gives each node the line that it had in the user's file, to which `retainLines` then keeps. */
function originalLines(json: string): (babel: Babel) => object {
  const map = new SourceMap(JSON.parse(json));
  function restore(node: BabelNode): void {
    if (!node.loc) return;
    const { line, column } = node.loc.start;
    const entry = map.findEntry(line - 1, column);
    const start = "originalLine" in entry &&
      entry.generatedLine === line - 1 && { line: entry.originalLine + 1, column };
    node.loc = start ? { start, end: start } : null;
  }
  return ({ types }) => ({ pre: ({ ast }: { ast: BabelNode }) => types.traverseFast(ast, restore) });
}

/**
 * Compiles a module and evaluates it, which fills in its `exports`. Returns its syntax error if it has one.
 * `lowered` is the module as JavaScript, if another compiler has been over it.
 */
export async function evaluateWithJiti(
  jiti: Jiti,
  module: { file: string; source: string; exports: unknown },
  importModule: (specifier: unknown) => Promise<unknown>,
  lowered?: { code: string; map?: string },
): Promise<{ line: number; column: number; message: string } | undefined> {
  const { file, source } = module;
  const input = lowered?.map
    ? // jiti caches its output by the source alone, so the map is made part of that.
      {
        source: `${lowered.code}\n// ${JSON.parse(lowered.map).mappings}`,
        babel: { comments: false, plugins: [originalLines(lowered.map)] },
      }
    : { source, ts: file.endsWith("ts") };
  const code = jiti.transform({ ...input, filename: file, async: true, retainLines: true });
  const syntaxError = /^exports\.__JITI_ERROR__ = (.*)/.exec(code)?.[1];
  if (syntaxError !== undefined) return JSON.parse(syntaxError);
  const run = runInThisContext(`(async function (${PARAMETERS}) { ${code}\n})`, { filename: file });
  await run(module.exports, jiti, module, file, dirname(file), importModule, jiti.esmResolve);
}
