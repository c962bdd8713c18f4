// Relies on: the webpack configuration and the output of @temporalio/worker's `bundleWorkflowCode`.
//
// Perdure runs webpack through Temporal's bundler, so that it needs no webpack or TypeScript compiler of its own. That
// bundler only makes whole bundles for the installed SDK. Perdure also needs code that outlives that SDK, and code that
// runs in Node, so it takes out what ties the output to Temporal.
import type { BundleOptions } from "@temporalio/worker";

export type WebpackConfig = Parameters<NonNullable<BundleOptions["webpackConfigHook"]>>[0];

/** The global that Temporal puts in place of webpack's module cache. It keeps the modules of each run apart. */
export const MODULE_CACHE = "globalThis.__webpack_module_cache__";

/** Returns the path of swc-loader, which is Temporal's dependency and so may not be resolvable from Perdure. */
export function findSwcLoader(config: WebpackConfig): string {
  const rule = config.module?.rules?.find((each) => JSON.stringify(each).includes("swc-loader"));
  return (rule as { use: { loader: string } }).use.loader;
}

/**
 * Empties the first line, where Temporal notes its own version, and makes the code keep its modules in the expression
 * `moduleCache`. Every line keeps its number, so a source map still applies.
 */
export const detachFromTemporal = (code: string, moduleCache: string): string =>
  code.slice(code.indexOf("\n")).replaceAll(MODULE_CACHE, moduleCache);
