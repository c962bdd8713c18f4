import type { BundleOptions } from "@temporalio/worker";
import { globalName, nodeGlobals, type Redirect } from "./redirect.js";

export type WebpackConfig = Parameters<NonNullable<BundleOptions["webpackConfigHook"]>>[0];

type Plugin = Extract<NonNullable<WebpackConfig["plugins"]>[number], (compiler: never) => unknown>;
type Compiler = Parameters<Plugin>[0];

/** What a compilation leaves behind, beside its code. */
export interface CompilationReport {
  /** The file of each module, by the id that it has in the bundle. */
  moduleFiles: Map<string, string>;
  errors: { file?: string; message: string }[];
}

export const createReport = (): CompilationReport => ({ moduleFiles: new Map(), errors: [] });

function fileOf(module: { nameForCondition(): string | null } | null | undefined): string | undefined {
  const name = module?.nameForCondition();
  return name && !name.startsWith("data:") ? name : undefined;
}

export function redirectPlugin(redirect: Redirect, report: CompilationReport): Plugin {
  return (compiler: Compiler) => {
    compiler.hooks.normalModuleFactory.tap("perdure", (factory) => {
      factory.hooks.beforeResolve.tap("perdure", (data) => {
        const target = redirect(data.request, data.contextInfo.issuer);
        // Webpack reads "#" and "?" in a path as a fragment and a query, unless they are escaped.
        if (target !== undefined) data.request = target.replace(/[#?]/g, "\0$&");
      });
    });
    compiler.hooks.done.tap("perdure", ({ compilation }) => {
      for (const module of compilation.modules) {
        const file = fileOf(module);
        if (file !== undefined) report.moduleFiles.set(String(compilation.chunkGraph.getModuleId(module)), file);
      }
      for (const error of compilation.errors) {
        report.errors.push({
          file: fileOf("module" in error ? (error.module as never) : null),
          message: error.message,
        });
      }
    });
  };
}

function provideGlobals(compiler: Compiler): void {
  new compiler.webpack.ProvidePlugin(Object.fromEntries(nodeGlobals.map((name) => [name, globalName(name)]))).apply(
    compiler,
  );
}

/** Temporal's own rule names the loader, which is its dependency and not ours. */
export function typescriptRule(config: WebpackConfig): object {
  const { use } = (config.module?.rules ?? []).find((rule) => JSON.stringify(rule).includes("swc-loader")) as {
    use: { loader: string };
  };
  const jsc = { target: "es2022", parser: { syntax: "typescript", decorators: true } };
  return { test: /\.[cm]?ts$/, use: { loader: use.loader, options: { swcrc: false, jsc } } };
}

/** Turns Temporal's configuration into one whose output depends on the code alone, and not on where it lies. */
export function sandboxConfig(config: WebpackConfig, redirect: Redirect, report: CompilationReport): WebpackConfig {
  return {
    ...config,
    devtool: false,
    // Temporal's refuses built-ins, which have stubs here.
    externals: [],
    optimization: { ...config.optimization, moduleIds: "natural" },
    output: { ...config.output, pathinfo: false, strictModuleErrorHandling: true, asyncChunks: false },
    plugins: [...(config.plugins ?? []), redirectPlugin(redirect, report), provideGlobals],
    module: {
      ...config.module,
      // Only a driver can use `import()`, a thread or a file's URL, so what they name stays out of the bundle.
      parser: { javascript: { commonjsMagicComments: true, import: false, url: false, worker: false } },
      rules: [
        { test: /\.[cm]?[jt]s$/, exclude: /node_modules/, type: "javascript/auto", resolve: { fullySpecified: false } },
        { scheme: "data", type: "javascript/auto" },
        typescriptRule(config),
      ],
    },
  };
}
