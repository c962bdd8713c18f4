import { fileURLToPath } from "node:url";
import { stripVTControlCharacters } from "node:util";
import { type BundleOptions, bundleWorkflowCode, DefaultLogger } from "@temporalio/worker";
import { ProjectError } from "../../contracts/errors.js";
import { showFile } from "../project/show-file.js";

export type BundlerOptions = Omit<BundleOptions, "workflowsPath" | "logger">;

export type WebpackConfig = Parameters<NonNullable<BundleOptions["webpackConfigHook"]>>[0];

export type Plugin = Extract<NonNullable<WebpackConfig["plugins"]>[number], (compiler: never) => unknown>;

/** Gives the module that takes the place of an import, or `undefined` where webpack may resolve it by itself. */
export type Redirect = (request: string, importer: string) => string | undefined;

/** A module that has no file. */
export const inline = (source: string): string =>
  `data:text/javascript;base64,${Buffer.from(source).toString("base64")}`;

export interface Compiled {
  code: string;
  /** The file of each module, by the id that it has in the code. */
  moduleFiles: Map<string, string>;
}

/** Temporal's bundler wants a file of workflows that exists. A `Redirect` may put a module in its place. */
export const placeholder: string = fileURLToPath(import.meta.url);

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

/** Runs webpack through Temporal's bundler, whose dependency it is, with no noise and no source map. */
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
    webpackConfigHook(temporals) {
      // Temporal's own rule names the loader, which is its dependency too.
      const rule = temporals.module?.rules?.find((each) => JSON.stringify(each).includes("swc-loader"));
      const { loader } = (rule as { use: { loader: string } }).use;
      const jsc = { target: "es2022", parser: { syntax: "typescript", decorators: true } };
      const rules = [
        { test: /\.[cm]?ts$/, use: { loader, options: { swcrc: false, jsc } } },
        // The user's files are as free as Node's loader lets them be: no extensions needed, and `require` beside `import`.
        { test: /\.[cm]?[jt]s$/, exclude: /node_modules/, type: "javascript/auto", resolve: { fullySpecified: false } },
        { scheme: "data", type: "javascript/auto" },
      ];
      const config = configure({
        ...temporals,
        devtool: false,
        output: { ...temporals.output, pathinfo: false },
        module: { ...temporals.module, rules },
        plugins: [...(temporals.plugins ?? []), plugin],
      });
      return options.webpackConfigHook?.(config) ?? config;
    },
  }).catch((cause) => {
    if (errors.length === 0) throw cause;
    throw new ProjectError(`${errors.join("\n")}\nCorrect it, or move what only a driver needs to a *.driver.ts file.`);
  });
  return { code, moduleFiles };
}

/** Code without its first line, in which Temporal's bundler has noted its own version. */
export const withoutAnnotation = (code: string): string => code.slice(code.indexOf("\n") + 1);
