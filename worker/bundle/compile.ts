import { fileURLToPath } from "node:url";
import { stripVTControlCharacters } from "node:util";
import { type BundleOptions, bundleWorkflowCode, DefaultLogger } from "@temporalio/worker";
import { ProjectError } from "../../contracts/errors.js";
import { findSwcLoader, type WebpackConfig } from "../../internals/temporal-bundler.js";
import { showFile } from "../project/show-file.js";

export type BundlerOptions = Omit<BundleOptions, "workflowsPath" | "logger">;

export type Plugin = Extract<NonNullable<WebpackConfig["plugins"]>[number], (compiler: never) => unknown>;

/** Returns the module to use for an import, or `undefined` to let webpack resolve it. */
export type Redirect = (request: string, importer: string) => string | undefined;

/** Turns source code into a request that webpack can import, with no file. */
export const inline = (source: string): string =>
  `data:text/javascript;base64,${Buffer.from(source).toString("base64")}`;

export interface Compiled {
  code: string;
  /** The file of each module, by the id that it has in the code. */
  moduleFiles: Map<string, string>;
}

/** Temporal's bundler requires a workflows file that exists, so it is given this one. A `Redirect` may replace it. */
export const placeholder: string = fileURLToPath(import.meta.url);

const classLoader = fileURLToPath(new URL("./class-loader.js", import.meta.url));

/** Webpack reads "#" and "?" in a path as a fragment and a query, unless a NUL comes first. */
const escapePath = (path: string): string => path.replace(/[#?]/g, "\0$&");

export const unescapePath = (path: string): string => path.replaceAll("\0", "");

function fileOf(module: { nameForCondition(): string | null } | null | undefined): string | undefined {
  const name = module?.nameForCondition();
  return name && !name.startsWith("data:") ? unescapePath(name) : undefined;
}

function describeError(file: string | undefined, message: string): string {
  const [reason] = stripVTControlCharacters(message).split(/\n\s*(?:at |Caused by:)/);
  return `${file === undefined ? "a module" : showFile(file)} does not compile: ${reason}`;
}

/** Runs webpack through Temporal's bundler, without its logs. Throws a `ProjectError` for files that do not compile. */
export async function compile(
  options: BundlerOptions,
  redirect: Redirect,
  configure: (config: WebpackConfig) => WebpackConfig,
): Promise<Compiled> {
  const moduleFiles = new Map<string, string>();
  const errors: string[] = [];
  const plugin: Plugin = (compiler) => {
    compiler.hooks.normalModuleFactory.tap("perdure", (factory) => {
      factory.hooks.beforeResolve.tap("perdure", (data) => {
        const target = redirect(data.request, unescapePath(data.contextInfo.issuer));
        if (target !== undefined) data.request = escapePath(target);
      });
    });
    compiler.hooks.done.tap("perdure", ({ compilation }) => {
      for (const module of compilation.modules) {
        const file = fileOf(module);
        if (file !== undefined) moduleFiles.set(String(compilation.chunkGraph.getModuleId(module)), file);
      }
      for (const error of compilation.errors.slice(0, 5)) {
        errors.push(describeError(fileOf("module" in error ? (error.module as never) : null), error.message));
      }
    });
  };
  const { code } = await bundleWorkflowCode({
    ...options,
    workflowsPath: placeholder,
    logger: new DefaultLogger("ERROR", () => undefined),
    webpackConfigHook(defaults) {
      const jsc = { target: "es2022", parser: { syntax: "typescript", decorators: true } };
      const rules = [
        { test: /\.[cm]?ts$/, use: { loader: findSwcLoader(defaults), options: { swcrc: false, jsc } } },
        // Loaders run from the last to the first.
        { test: /\.[cm]?ts$/, exclude: /node_modules/, use: { loader: escapePath(classLoader) } },
        // As when Perdure loads them in Node, the user's files may omit extensions, and mix `require` with `import`.
        { test: /\.[cm]?[jt]s$/, exclude: /node_modules/, type: "javascript/auto", resolve: { fullySpecified: false } },
        { scheme: "data", type: "javascript/auto" },
      ];
      const config = configure({
        ...defaults,
        devtool: false,
        output: { ...defaults.output, pathinfo: false },
        module: { ...defaults.module, rules },
        plugins: [...(defaults.plugins ?? []), plugin],
      });
      return options.webpackConfigHook?.(config) ?? config;
    },
  }).catch((cause) => {
    if (errors.length === 0) throw cause;
    throw new ProjectError(`${errors.join("\n")}\nCorrect it, or move what only a driver needs to a *.driver.ts file.`);
  });
  return { code, moduleFiles };
}
