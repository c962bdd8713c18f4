// Most of a bundle is the interpreter and zod. They are compiled apart and cached for the user, so that an edit, or a new
// project, costs only the project's own files.
import { realpathSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { createJiti } from "jiti";
import { cacheFolder } from "../embedded/programs.js";
import { isDriverFile } from "../project/find-files.js";
import type { Project } from "../project/load-project.js";
import { isPackage } from "../project/package-files.js";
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

export function libraryOf({ modules }: Project): Library {
  const own = [...modules.values()].filter(({ file }) => !isDriverFile(file));
  const imported = own.flatMap(({ imports }) => [...imports].filter(([name]) => isPackage(name, "zod")));
  // That export of `perdure` is a zod schema, and a project that does not name it need not carry zod for it.
  const forGraphs = own.some(({ source }) => /\bTaskGraph\b/.test(source)) ? [ownZod] : [];
  const zod = [...new Set([...imported.map(([, file]) => file), ...forGraphs])];
  // These change zod's global state, which one run must not leave to the next.
  const sharesZod = !own.some(({ source }) => /\b(config|setErrorMap|register|meta)\(/.test(source));
  return { files: [...Object.values(engineModules), ...zod], zod, sharesZod };
}

/** Source by which the project's part gets one of the library's files. */
export const requireFromLibrary = ({ files }: Library, file: string): string =>
  `__perdure_library__[${files.indexOf(file)}]()`;

/** Source that evaluates what all runs share. */
export function preloadLibrary(library: Library): string {
  const shared = library.files.filter((file) => library.sharesZod || !library.zod.includes(file));
  return `${shared.map((file) => requireFromLibrary(library, file)).join("; ")};
// Temporal freezes every global, and zod fills in its own on first use.
for (const name of Object.keys(globalThis)) if (name.startsWith("__zod")) delete globalThis[name];`;
}

/** Every part numbers its modules from 0, and Temporal keeps them all in one cache. */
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

/** Source for an array with a loader for each of the library's files. */
export async function compileLibrary({ zod, sharesZod }: Library): Promise<string> {
  const parts = await Promise.all([compilePart("engine", Object.values(engineModules)), compilePart("zod", zod)]);
  // Temporal freezes the modules that it shares, which zod cannot bear, so a shared zod has a cache of its own.
  return `[...${parts[0]}(__perdure_modules__), ...${parts[1]}(${sharesZod ? "{}" : "__perdure_modules__"})]`;
}
