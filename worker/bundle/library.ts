// Most of a bundle is the interpreter and zod. They are compiled apart and cached for the user, so that an edit, or a new
// project, costs only the project's own files.
import { join } from "node:path";
import { cacheFolder } from "../embedded/programs.js";
import { isDriverFile } from "../project/find-files.js";
import type { Project } from "../project/load-project.js";
import { isPackage } from "../project/package-files.js";
import { cached } from "./bundle-cache.js";
import { compile, inline, type Plugin } from "./compile.js";
import { engineModules } from "./generated-modules.js";
import { asFunction, partConfig } from "./part.js";

export interface Library {
  /** The files that it has, in the order in which it exports their loaders. */
  files: string[];
  /** Those that are evaluated once, and then frozen and shared by all runs. */
  shared: string[];
}

export function libraryOf({ modules }: Project): Library {
  const own = [...modules.values()].filter(({ file }) => !isDriverFile(file));
  const zod = own.flatMap(({ imports }) => [...imports].filter(([name]) => isPackage(name, "zod")));
  const engine = Object.values(engineModules);
  const files = [...engine, ...new Set(zod.map(([, file]) => file))];
  // A frozen zod would refuse to be configured, so such a project keeps a copy for each run.
  const configuresZod = own.some(({ source }) => /\b(config|setErrorMap)\(/.test(source));
  return { files, shared: configuresZod ? engine : files };
}

/** Source by which the project's part gets one of the library's files. */
export const requireFromLibrary = ({ files }: Library, file: string): string =>
  `__perdure_library__[${files.indexOf(file)}]()`;

/** The project's modules are numbered too, and Temporal keeps them all in one cache. */
const prefixIds: Plugin = (compiler) => {
  compiler.hooks.thisCompilation.tap("perdure", (compilation) => {
    compilation.hooks.afterOptimizeModuleIds.tap("perdure", (modules) => {
      const graph = compilation.chunkGraph;
      for (const module of modules) {
        if (graph.getModuleId(module) !== null) graph.setModuleId(module, `lib${graph.getModuleId(module)}`);
      }
    });
  });
};

export function compileLibrary({ files }: Library): Promise<string> {
  const main = inline(`module.exports = [${files.map((file) => `() => require(${JSON.stringify(file)})`)}];`);
  return cached(join(cacheFolder(), "compiled"), files, async () => {
    const redirect = (request: string): string | undefined => files.find((file) => file === request);
    const compiled = await compile({}, redirect, (config) => partConfig(config, main, [prefixIds]));
    return { ...compiled, code: asFunction(compiled.code) };
  });
}
