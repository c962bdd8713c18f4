import { readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { pathToFileURL } from "node:url";
import { messageOf, ProjectError } from "../../contracts/errors.js";
import { evaluateWithJiti } from "../../internals/jiti-output.js";
import { lowerClasses } from "./lower-classes.js";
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

/**
 * Loads the user's files. Each loader evaluates them again, so that a reload sees their edits, whereas installed
 * packages are evaluated once for the process. Node never forgets an ES module, and jiti hands `.js` and `.mjs` files
 * to Node. So this class keeps its own table of modules, and uses jiti only to compile them and to resolve imports.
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
    const jiti = this.#resolver.requireFor(module.file);
    const lowered = lowerClasses(module.file, module.source);
    const problem = await evaluateWithJiti(
      jiti,
      module,
      (specifier) => this.#import(String(specifier), module),
      lowered,
    );
    if (problem === undefined) return;
    const position = `${showFile(module.file)}:${problem.line}:${problem.column + 1}`;
    throw new ProjectError(`${position} does not compile: ${problem.message.trim()}. Correct the syntax there.`);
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
