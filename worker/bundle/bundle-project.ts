import { join } from "node:path";
import { sha256 } from "../../storage/content.js";
import { isDriverFile } from "../project/find-files.js";
import type { Project } from "../project/load-project.js";
import { cached } from "./bundle-cache.js";
import { type BundlerOptions, type Compiled, compile, inline, type Plugin } from "./compile.js";
import { driverModule, entryModule } from "./generated-modules.js";
import { compileLibrary, type Library, libraryOf, preloadLibrary } from "./library.js";
import { compileShell, link } from "./link.js";
import { asFunction, partConfig } from "./part.js";
import { createRedirect, globalName, nodeGlobals } from "./redirect.js";
import { tryBundle } from "./try-bundle.js";

export type ProjectBundlerOptions = Pick<BundlerOptions, "ignoreModules" | "preloadModules" | "webpackConfigHook">;

function mainModule(library: Library, { preloadModules = [] }: ProjectBundlerOptions): string {
  return `exports.preload = () => {
${preloadLibrary(library)}
${preloadModules.map((name) => `require(${JSON.stringify(name)});`).join("\n")}
};
exports.load = () => require("perdure:workflows");`;
}

const provideGlobals: Plugin = (compiler) => {
  const globals = Object.fromEntries(nodeGlobals.map((name) => [name, globalName(name)]));
  new compiler.webpack.ProvidePlugin(globals).apply(compiler);
};

/** Temporal loads a run's modules synchronously, and would find a promise in place of the workflow. */
const refuseTopLevelAwait: Plugin = (compiler) => {
  compiler.hooks.thisCompilation.tap("perdure", (compilation) => {
    compilation.hooks.succeedModule.tap("perdure", (module) => {
      if (!module.buildMeta?.async) return;
      const error = new compiler.webpack.WebpackError("a workflow file cannot use `await` at its top level.");
      compilation.errors.push(Object.assign(error, { module }));
    });
  });
};

const assemble = (library: string, own: string): string => `(function (__perdure_sdk__, __perdure_modules__) {
const __perdure_library__ = ${library};
return ${own}(__perdure_modules__);
})`;

/**
 * The project's workflows and the interpreter, as the source of one function. It leaves out Temporal's SDK, which
 * `link` adds.
 */
export async function bundleProject(project: Project, options: ProjectBundlerOptions, home: string): Promise<string> {
  const library = libraryOf(project);
  const libraryCode = await compileLibrary(library);
  const main = inline(mainModule(library, options));

  async function compileOwn(): Promise<Compiled> {
    const { code, moduleFiles } = await compile(
      { ignoreModules: options.ignoreModules, webpackConfigHook: options.webpackConfigHook },
      createRedirect(project, library),
      (config) => partConfig(config, main, [provideGlobals, refuseTopLevelAwait]),
    );
    const own = asFunction(code);
    tryBundle(link(await compileShell({}), assemble(libraryCode, own)).code, project, moduleFiles);
    return { code: own, moduleFiles };
  }

  // What a function would do to the bundle cannot be part of a key.
  if (options.webpackConfigHook) return assemble(libraryCode, (await compileOwn()).code);
  const modules = [...project.modules.values()].map(({ file, source, exports, imports }) =>
    isDriverFile(file) ? [file, driverModule(exports)] : [file, source, [...imports]],
  );
  const key = [sha256(libraryCode), entryModule(project), modules, options];
  return assemble(libraryCode, await cached(join(home, "compiled"), key, compileOwn));
}
