import { readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { dirname } from "node:path";
import { pathToFileURL } from "node:url";
import { runInThisContext } from "node:vm";
import { messageOf, ProjectError } from "../../contracts/errors.js";
import { isOwnImport, isPath, Resolver } from "./resolver.js";
import { showFile } from "./show-file.js";

/** One of the user's own files, as opposed to a package's. */
export interface SourceModule {
  file: string;
  source: string;
  exports: unknown;
  /** The file that each of its imports led to. */
  imports: Map<string, string>;
}

/** The names that jiti's output expects in scope. */
const PARAMETERS = "exports, require, module, __filename, __dirname, jitiImport, jitiESMResolve";

/**
 * Evaluates the user's files afresh, and packages once for the process. Node cannot forget an ES module, and jiti hands
 * `.js` and `.mjs` files to Node, so jiti only compiles and resolves here.
 */
export class ModuleLoader {
  readonly modules = new Map<string, SourceModule>();
  /** The exports of each package that a user's file imports, by its file. */
  readonly packages = new Map<string, unknown>();
  readonly #resolver = new Resolver();

  async load(file: string): Promise<unknown> {
    const known = this.modules.get(file);
    if (known !== undefined) return known.exports;
    const module: SourceModule = { file, source: readFileSync(file, "utf8"), exports: {}, imports: new Map() };
    this.modules.set(file, module);
    try {
      if (file.endsWith(".json")) module.exports = JSON.parse(module.source);
      else await this.#evaluate(module);
    } catch (cause) {
      if (cause instanceof ProjectError) throw cause;
      const line = cause instanceof Error ? cause.stack?.split(`${file}:`)[1]?.match(/^\d+/) : undefined;
      throw new ProjectError(
        `${showFile(file)}${line ? `:${line[0]}` : ""} threw while it was loading: ${messageOf(cause)}`,
        { cause },
      );
    }
    return module.exports;
  }

  async #evaluate(module: SourceModule): Promise<void> {
    const { file } = module;
    const jiti = this.#resolver.requireFor(file);
    const ts = file.endsWith("ts");
    const code = jiti.transform({ source: module.source, filename: file, ts, async: true, retainLines: true });
    const problem = /^exports\.__JITI_ERROR__ = (.*)/.exec(code)?.[1];
    if (problem !== undefined) {
      const { line, column, message } = JSON.parse(problem);
      const place = `${showFile(file)}:${line}:${column + 1}`;
      throw new ProjectError(`${place} does not compile: ${message.trim()}. Correct the syntax there.`);
    }
    const run = runInThisContext(`(async function (${PARAMETERS}) { ${code}\n})`, { filename: file });
    const importFrom = (specifier: string): Promise<unknown> => this.#import(String(specifier), module);
    await run(module.exports, jiti, module, file, dirname(file), importFrom, jiti.esmResolve);
  }

  async #import(specifier: string, importer: SourceModule): Promise<unknown> {
    const jiti = this.#resolver.requireFor(importer.file);
    if (isBuiltin(specifier) || specifier.startsWith("data:")) return jiti.import(specifier);
    const file = this.#resolver.resolve(specifier, importer.file);
    if (file === undefined) {
      const remedy = isPath(specifier) || specifier.startsWith("perdure/") ? "Correct the path" : "Install the package";
      throw new ProjectError(`${showFile(importer.file)} imports "${specifier}", which cannot be found. ${remedy}.`);
    }
    importer.imports.set(specifier, file);
    if (isOwnImport(specifier, file)) return this.load(file);
    const exports = await jiti.import(pathToFileURL(file).href);
    this.packages.set(file, exports);
    return exports;
  }
}
