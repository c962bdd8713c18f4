// The library is the part of a bundle that is not the user's: the interpreter and zod. It is most of the bundle, so it is
// compiled separately and kept in the user's cache folder. An edit, or a new project, then compiles only its own files.
import { realpathSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { createJiti } from "jiti";
import { changesZodState, hideZodGlobals } from "../../internals/zod-globals.js";
import { cacheFolder } from "../embedded/programs.js";
import { isDriverFile } from "../project/find-files.js";
import type { Project } from "../project/load-project.js";
import { distFolder, isPackage } from "../project/package-files.js";
import { cached } from "./bundle-cache.js";
import { compile, inline, type Plugin } from "./compile.js";
import { engineModules } from "./generated-modules.js";
import { asFunction, partConfig } from "./part.js";

export interface Library {
  /** The interpreter's files, and then zod's. */
  files: string[];
  zod: string[];
  /** Whether zod is evaluated once for all runs, as the interpreter is, which saves each run many milliseconds. */
  sharesZod: boolean;
}

/** The zod that Perdure itself depends on. */
export const ownZod: string = realpathSync(fileURLToPath(createJiti(import.meta.url).esmResolve("zod")));

export const zodConvertersFile: string = join(distFolder, "worker/bundle/sandbox-zod-converters.js");

export function libraryOf({ modules }: Project): Library {
  const own = [...modules.values()].filter(({ file }) => !isDriverFile(file));
  const imports = own.flatMap(({ imports }) => [...imports]);
  const imported = imports.filter(([name]) => isPackage(name, "zod"));
  // Perdure's `TaskGraph` is a zod schema. Only a project that mentions it carries Perdure's zod.
  const forGraphs = own.some(({ source }) => /\bTaskGraph\b/.test(source)) ? [ownZod] : [];
  // Perdure's own zod describes its schemas itself. Any other package may be or bring a zod that needs a converter.
  const packages = imports.filter(([name, file]) => !modules.has(file) && !isPackage(name, "perdure"));
  const converters = packages.some(([, file]) => file !== ownZod) ? [zodConvertersFile] : [];
  const zod = [...new Set([...imported.map(([, file]) => file), ...forGraphs, ...converters])];
  const sharesZod = !own.some(({ source }) => changesZodState(source));
  return { files: [...Object.values(engineModules), ...zod], zod, sharesZod };
}

/** Returns an expression with which the project's part imports one of the library's files. */
export const requireFromLibrary = ({ files }: Library, file: string): string =>
  `__perdure_library__[${files.indexOf(file)}]()`;

/** Returns source that evaluates the modules that all runs share. */
export function preloadLibrary(library: Library): string {
  const shared = library.files.filter((file) => library.sharesZod || !library.zod.includes(file));
  return `${shared.map((file) => requireFromLibrary(library, file)).join("; ")}; ${hideZodGlobals}`;
}

/** Gives a part's module ids a prefix, because every part counts from 0 and all share one module cache. */
const prefixIds =
  (prefix: string): Plugin =>
  (compiler) => {
    compiler.hooks.thisCompilation.tap("perdure", (compilation) => {
      compilation.hooks.afterOptimizeModuleIds.tap("perdure", (modules) => {
        const graph = compilation.chunkGraph;
        for (const module of modules) {
          if (graph.getModuleId(module) !== null) graph.setModuleId(module, `${prefix}${graph.getModuleId(module)}`);
        }
      });
    });
  };

async function compilePart(name: string, files: string[]): Promise<string> {
  if (files.length === 0) return "(() => [])";
  const main = inline(`module.exports = [${files.map((file) => `() => require(${JSON.stringify(file)})`)}];`);
  return cached(join(cacheFolder(), "compiled"), [name, files], async () => {
    const redirect = (request: string): string | undefined => files.find((file) => file === request);
    const compiled = await compile({}, redirect, (config) => partConfig(config, main, [prefixIds(name)]));
    return { ...compiled, code: asFunction(compiled.code) };
  });
}

/** Returns the source of an array with a loader for each of the library's files. */
export async function compileLibrary({ zod, sharesZod }: Library): Promise<string> {
  const parts = await Promise.all([compilePart("engine", Object.values(engineModules)), compilePart("zod", zod)]);
  // Temporal freezes the shared modules in its cache, which would break zod, so a shared zod gets its own cache.
  return `[...${parts[0]}(__perdure_modules__), ...${parts[1]}(${sharesZod ? "{}" : "__perdure_modules__"})]`;
}
