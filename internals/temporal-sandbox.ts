// Relies on: how @temporalio/worker sets up its sandbox and loads a bundle into it (reusable-vm.ts), and on webpack
// keeping a module's error in the module cache under `strictModuleErrorHandling`.
//
// Temporal evaluates a workflow's modules only when a run starts, and has no call that merely tries them. This file
// imitates the sandbox closely enough to try them while the bundle is being built.
import assert from "node:assert";
import { AsyncLocalStorage } from "node:async_hooks";
import url from "node:url";
import { createContext, runInContext } from "node:vm";

/** Loads a linked bundle as a run would. On failure, returns the error and the modules it went through, outermost first. */
export function tryInSandbox(code: string): { error: unknown; moduleIds: string[] } | undefined {
  // A Map, because an object would sort numeric ids and lose the order in which the modules were loaded.
  const loaded = new Map<string, { error?: unknown }>();
  const context = createContext({
    ...{ URL, URLSearchParams, TextEncoder, TextDecoder, AbortController, assert, atob, btoa },
    AsyncLocalStorage: class extends AsyncLocalStorage<unknown> {},
    console: Object.fromEntries(["log", "warn", "error", "info", "debug"].map((level) => [level, () => {}])),
    URLPattern: Reflect.get(url, "URLPattern"),
    __webpack_module_cache__: new Proxy(
      {},
      { get: (_, id: string) => loaded.get(id), set: (_, id: string, module) => Boolean(loaded.set(id, module)) },
    ),
  });
  try {
    runInContext(`${code}\n;__TEMPORAL__.preloadModules();`, context);
    context.__TEMPORAL_ACTIVATOR__ = { now: Date.now(), currentRandom: Math.random };
    const entry = runInContext("__TEMPORAL__.importWorkflows()", context);
    if (typeof entry.default !== "function") throw new Error("the bundle has no workflow function");
    return undefined;
  } catch (error) {
    return { error, moduleIds: [...loaded].flatMap(([id, module]) => (module.error ? id : [])) };
  }
}
