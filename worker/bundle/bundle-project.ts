// A worker's workflow code is compiled in three parts, so that each is compiled only when it changes. The library is
// the interpreter and zod, and is the same for most projects. The project's own part is the user's files. Those two
// make the bundle, which is stored. The shell is Temporal's SDK, which `link` joins to a bundle as a worker loads it.
import { join } from "node:path";
import { messageOf, ProjectError } from "../../contracts/errors.js";
import { tryInSandbox } from "../../internals/temporal-sandbox.js";
import { sha256 } from "../../storage/content.js";
import { isDriverFile } from "../project/find-files.js";
import type { Project } from "../project/load-project.js";
import { classSettingsOf } from "../project/lower-classes.js";
import { showFile } from "../project/show-file.js";
import { cached } from "./bundle-cache.js";
import { type BundlerOptions, type Compiled, compile, inline, type Plugin } from "./compile.js";
import { driverModule, entryModule, workflowFiles } from "./generated-modules.js";
import { compileLibrary, type Library, libraryOf, preloadLibrary } from "./library.js";
import { compileShell, link } from "./link.js";
import { asFunction, partConfig } from "./part.js";
import { createRedirect, globalName, nodeGlobals } from "./redirect.js";
import { extractSourceMap } from "./source-map.js";

export type ProjectBundlerOptions = Pick<BundlerOptions, "ignoreModules" | "preloadModules" | "webpackConfigHook">;

/** Returns the source of the module that the shell calls: `preload` once for a worker, and `load` for each run. */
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
return (${own})(__perdure_modules__);
})`;

/**
 * Evaluates the user's modules as a run would. A module that throws in the sandbox would otherwise fail every workflow
 * task, for ever, while its runs seem to be running.
 */
function checkLoads(code: string, project: Project, moduleFiles: Compiled["moduleFiles"]): void {
  const failure = tryInSandbox(code);
  if (failure === undefined) return;
  const message = messageOf(failure.error);
  const files = failure.moduleIds.flatMap((id) => moduleFiles.get(id) ?? []);
  const file = files.findLast((each) => project.modules.has(each));
  if (file === undefined) throw new ProjectError(`the workflows cannot be loaded in the sandbox: ${message}`);
  const through = file === files.at(-1) ? ":" : `. It imports ${showFile(files.at(-1) ?? "")}, where`;
  const remedy = message.includes("*.driver.ts") ? "" : ". Move what only a driver needs to a *.driver.ts file.";
  throw new ProjectError(`${showFile(file)} cannot be loaded in the sandbox${through} ${message}${remedy}`);
}

/**
 * Returns the project's bundle: its workflows and the interpreter, as the source of one function. The bundle leaves out
 * Temporal's SDK, which `link` adds.
 */
export async function bundleProject(project: Project, options: ProjectBundlerOptions, home: string): Promise<string> {
  const library = libraryOf(project);
  const libraryCode = await compileLibrary(library);
  const main = inline(mainModule(library, options));
  const plugins = [provideGlobals, refuseTopLevelAwait];

  async function compileOwn(): Promise<Compiled> {
    const { code: output, moduleFiles } = await compile(
      { ignoreModules: options.ignoreModules, webpackConfigHook: options.webpackConfigHook },
      createRedirect(project, library),
      (config) => ({ ...partConfig(config, main, plugins), devtool: "inline-nosources-source-map" }),
    );
    const { code, comment } = extractSourceMap(output, workflowFiles(project));
    const own = comment + asFunction(code);
    checkLoads(link(await compileShell({}), assemble(libraryCode, own)).code, project, moduleFiles);
    return { code: own, moduleFiles };
  }

  // A hook is a function, which cannot be part of a cache key.
  if (options.webpackConfigHook) return assemble(libraryCode, (await compileOwn()).code);
  const modules = [...project.modules.values()].map(({ file, source, exports, imports }) =>
    isDriverFile(file) ? [file, driverModule(exports)] : [file, source, [...imports], classSettingsOf(file, source)],
  );
  const key = [sha256(libraryCode), entryModule(project), modules, options];
  return assemble(libraryCode, await cached(join(home, "compiled"), key, compileOwn));
}
