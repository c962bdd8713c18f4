// Temporal runs a bundle only on the version of the SDK that built it, though any later version can replay its histories.
// So that a parked run outlives an upgrade, Perdure keeps the two apart:
//
// - The bundle holds the user's workflows and the interpreter. It is stored, and a run stays on the one that started it.
// - The shell is an ordinary Temporal bundle with no workflows. It holds the installed SDK, and the worker's converters
//   and interceptors, which like drivers are always the current ones.
//
// Linking joins a bundle to the shell when a worker starts. The shell calls the bundle, and passes it the SDK.

import { createRequire } from "node:module";
import { join } from "node:path";
import { ENVIRONMENT_GLOBAL, type Environment } from "../../contracts/environment.js";
import { MODULE_CACHE } from "../../internals/temporal-bundler.js";
import { skipPromiseStacks } from "../../internals/temporal-promise-hook.js";
import { reachNode } from "../../internals/temporal-sandbox-node.js";
import { sha256 } from "../../storage/content.js";
import { STACK_DEPTH } from "../../workflows/error-location.js";
import { cacheFolder } from "../embedded/programs.js";
import { cached } from "./bundle-cache.js";
import { type BundlerOptions, type Compiled, compile, inline, placeholder } from "./compile.js";
import { appendSourceMap } from "./source-map.js";

/** What a bundle takes from the shell. Stored bundles rely on this list, so it may only grow. */
export const sdkPackages = ["@temporalio/workflow", "@temporalio/common"];

/** Returns the source of the shell's module that calls the bundle. Temporal evaluates it once, before any run. */
function bridgeModule(): string {
  const { resolve } = createRequire(import.meta.url);
  const sdk = sdkPackages.map((name) => `${JSON.stringify(name)}: require(${JSON.stringify(resolve(name))})`);
  return `
Error.stackTraceLimit = ${STACK_DEPTH};
${skipPromiseStacks}
${reachNode}
const { preload, load } = globalThis.__PERDURE_BUNDLE__({ ${sdk.join(", ")} }, ${MODULE_CACHE});
preload();
exports.load = load;`;
}

/** The shell is the same for every project, so it is kept in the user's cache folder, and not in the project's home. */
export async function compileShell(options: Omit<BundlerOptions, "preloadModules">): Promise<string> {
  const modules: Record<string, string> = {
    "perdure:bridge": inline(bridgeModule()),
    [placeholder]: inline('module.exports = require("perdure:bridge").load();'),
  };
  const build = (): Promise<Compiled> =>
    compile(
      { ...options, preloadModules: ["perdure:bridge"] },
      (request) => (Object.hasOwn(modules, request) ? modules[request] : undefined),
      // The shell and the bundle share a module cache. The bundle numbers its modules, so the shell names its own.
      (config) => ({ ...config, optimization: { ...config.optimization, moduleIds: "named" } }),
    );
  if (options.webpackConfigHook || options.plugins?.length) return (await build()).code;
  return cached(join(cacheFolder(), "compiled"), [Object.values(modules), options], build);
}

/** Reading a global in a `vm` context calls out of V8, so the common ones are made parameters. */
const BUILT_INS =
  "Array, Boolean, Error, JSON, Map, Math, Number, Object, Promise, Proxy, Set, String, Symbol, WeakMap, WeakSet";

/** The interpreter replaces the global `Math` while a body runs, so `random` alone is still looked up there. */
const OWN_MATH = `Object.freeze(Object.create(Object.prototype, {
  ...Object.getOwnPropertyDescriptors(Math), random: { value: () => globalThis.Math.random() } }))`.replace("\n", "");

/** Joins a bundle to the shell, and returns what Temporal's worker takes as its `workflowBundle`. */
export function link(shell: string, bundle: string, environment?: Environment): { code: string } {
  const given = `globalThis.${ENVIRONMENT_GLOBAL} = ${JSON.stringify(environment)}`;
  const code = `${shell}\n;${given};\nglobalThis.__PERDURE_BUNDLE__ = ((${BUILT_INS}) => (${bundle}))(${BUILT_INS.replace("Math", OWN_MATH)});`;
  return { code: appendSourceMap(code, `workflows-${sha256(bundle).slice(0, 12)}.js`) };
}
