import { join } from "node:path";
import { isDriverFile } from "../project/find-files.js";
import type { Project } from "../project/load-project.js";
import { isPackage } from "../project/package-files.js";
import { cached } from "./bundle-cache.js";
import {
  type BundlerOptions,
  type Compiled,
  compile,
  type Plugin,
  placeholder,
  type WebpackConfig,
  withoutAnnotation,
} from "./compile.js";
import { driverModule, engineModules, entryModule } from "./generated-modules.js";
import { compileShell, link, MODULE_CACHE, sdkPackages } from "./link.js";
import { createRedirect, globalName, inline, nodeGlobals } from "./redirect.js";
import { tryBundle } from "./try-bundle.js";

export type ProjectBundlerOptions = Pick<BundlerOptions, "ignoreModules" | "preloadModules" | "webpackConfigHook">;

/**
 * Modules that are evaluated once, and then frozen and shared by all runs. A project that configures zod keeps a copy
 * for each run, since a frozen one would refuse.
 */
function sharedModules({ modules }: Project): string[] {
  const own = [...modules.values()].filter(({ file }) => !isDriverFile(file));
  const zod = own.flatMap(({ imports }) => [...imports].filter(([name]) => isPackage(name, "zod")));
  const configuresZod = own.some(({ source }) => /\b(config|setErrorMap)\(/.test(source));
  return [...Object.keys(engineModules), ...new Set(configuresZod ? [] : zod.map(([, file]) => file))];
}

function mainModule(project: Project, { preloadModules = [] }: ProjectBundlerOptions): string {
  const preloads = [...sharedModules(project), ...preloadModules].map((name) => `require(${JSON.stringify(name)});`);
  return `exports.preload = () => { ${preloads.join(" ")} };\nexports.load = () => require("perdure:workflows");`;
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

/** The output depends on the code alone: not on where it lies, nor on the version of Temporal's SDK. */
function configure(config: WebpackConfig, main: string): WebpackConfig {
  return {
    ...config,
    entry: [inline(main)],
    externals: Object.fromEntries(sdkPackages.map((name) => [name, `var __perdure_sdk__[${JSON.stringify(name)}]`])),
    optimization: { ...config.optimization, moduleIds: "natural" },
    output: { ...config.output, library: "bundle", strictModuleErrorHandling: true, asyncChunks: false },
    plugins: [...(config.plugins ?? []), provideGlobals, refuseTopLevelAwait],
    module: {
      ...config.module,
      // Only a driver can use `import()`, a thread or a file's URL, so what they name stays out of the bundle.
      parser: { javascript: { commonjsMagicComments: true, import: false, url: false, worker: false } },
    },
  };
}

async function compileProject(project: Project, options: ProjectBundlerOptions): Promise<Compiled> {
  const redirect = createRedirect(project);
  const workflows = inline(entryModule(project));
  const [compiled, shell] = await Promise.all([
    compile(
      { ignoreModules: options.ignoreModules, webpackConfigHook: options.webpackConfigHook },
      (request, importer) => (request === "perdure:workflows" ? workflows : redirect(request, importer)),
      (config) => configure(config, mainModule(project, options)),
    ),
    compileShell({}),
  ]);
  const body = withoutAnnotation(compiled.code).replaceAll(MODULE_CACHE, "__perdure_modules__");
  const code = `(function (__perdure_sdk__, __perdure_modules__) {\n${body}\nreturn bundle;\n})`;
  tryBundle(link(shell, code).code, project, compiled.moduleFiles);
  return { ...compiled, code };
}

/**
 * The project's workflows and the interpreter, as the source of one function. It leaves out Temporal's SDK, which
 * `link` adds.
 */
export async function bundleProject(project: Project, options: ProjectBundlerOptions, home: string): Promise<string> {
  // What a function would do to the bundle cannot be part of a key.
  if (options.webpackConfigHook) return (await compileProject(project, options)).code;
  const modules = [...project.modules.values()].map(({ file, source, exports, imports }) =>
    isDriverFile(file) ? [file, driverModule(exports)] : [file, source, [...imports]],
  );
  const key = [placeholder, entryModule(project), modules, options];
  return cached(join(home, "compiled"), key, () => compileProject(project, options));
}
