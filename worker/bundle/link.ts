// Temporal runs a bundle only on the very SDK that built it, though any later SDK can replay its histories. A stored
// bundle therefore leaves the SDK out, and is linked to a shell that holds the installed one. That is how a parked run
// outlives an upgrade. The shell also holds the converters and interceptors, which like drivers are the current ones.
import { createRequire } from "node:module";
import { join } from "node:path";
import { ENVIRONMENT_GLOBAL, type Environment } from "../../contracts/environment.js";
import { sha256 } from "../../storage/content.js";
import { cacheFolder } from "../embedded/programs.js";
import { cached } from "./bundle-cache.js";
import { type BundlerOptions, type Compiled, compile, inline, placeholder } from "./compile.js";

/** What a bundle takes from the shell. Stored bundles rely on this list, so it may only grow. */
export const sdkPackages = ["@temporalio/workflow", "@temporalio/common"];

/** Where Temporal keeps modules: those of each run apart, and the preloaded ones together. */
export const MODULE_CACHE = "globalThis.__webpack_module_cache__";

function bridgeModule(): string {
  const { resolve } = createRequire(import.meta.url);
  const sdk = sdkPackages.map((name) => `${JSON.stringify(name)}: require(${JSON.stringify(resolve(name))})`);
  return `
// A stack here shows only the interpreter, and an error names its step instead.
Error.stackTraceLimit = 0;
// To answer its stack query, Temporal compiles these two functions through Promise.constructor for every promise, which
// costs more than the interpreter does. It still learns whose a rejected promise is. Other sources compile as usual.
const global = globalThis;
const activator = {
  promiseStackStore: { childToParent: new Map(), promiseToStack: new Map() },
  get info() { return global.__TEMPORAL_ACTIVATOR__?.info ?? {}; },
};
class NoStack {}
const findActivator = () => activator;
const findError = () => NoStack;
Object.defineProperty(Promise, "constructor", {
  value: (source, ...more) =>
    source === "return globalThis.__TEMPORAL_ACTIVATOR__" ? findActivator
    : source === "return globalThis.Error" ? findError
    : Function(source, ...more),
});
const { preload, load } = globalThis.__PERDURE_BUNDLE__({ ${sdk.join(", ")} }, ${MODULE_CACHE});
preload();
exports.load = load;`;
}

export type ShellOptions = Omit<BundlerOptions, "preloadModules">;

/** The shell is the same for every project, so it is cached for the user and not for the home. */
export async function compileShell(options: ShellOptions): Promise<string> {
  const modules: Record<string, string> = {
    "perdure:bridge": inline(bridgeModule()),
    [placeholder]: inline('module.exports = require("perdure:bridge").load();'),
  };
  const build = (): Promise<Compiled> =>
    compile(
      { ...options, preloadModules: ["perdure:bridge"] },
      (request) => (Object.hasOwn(modules, request) ? modules[request] : undefined),
      // Names, so that no id is also one of the bundle's numbers.
      (config) => ({ ...config, optimization: { ...config.optimization, moduleIds: "named" } }),
    );
  if (options.webpackConfigHook || options.plugins?.length) return (await build()).code;
  return cached(join(cacheFolder(), "compiled"), [Object.values(modules), options], build);
}

/** Reading a global in a `vm` context calls out of V8, so the common ones are made parameters. */
const BUILT_INS =
  "Array, Boolean, Error, JSON, Map, Math, Number, Object, Promise, Proxy, Set, String, Symbol, WeakMap, WeakSet";

/** What Temporal's worker takes as its `workflowBundle`. */
export function link(shell: string, bundle: string, environment?: Environment): { code: string } {
  const given = `globalThis.${ENVIRONMENT_GLOBAL} = ${JSON.stringify(environment)}`;
  const code = `${shell}\n;${given};\nglobalThis.__PERDURE_BUNDLE__ = ((${BUILT_INS}) => (${bundle}))(${BUILT_INS});`;
  // Temporal requires a source map. A real one would be most of the size and of the time to load.
  const map = { version: 3, file: `workflows-${sha256(bundle).slice(0, 12)}.js`, sources: [], names: [], mappings: "" };
  return { code: `${code}\n//# sourceMappingURL=data:application/json;base64,${btoa(JSON.stringify(map))}` };
}
