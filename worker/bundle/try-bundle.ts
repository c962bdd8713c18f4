import assert from "node:assert";
import { AsyncLocalStorage } from "node:async_hooks";
import { createContext, runInContext } from "node:vm";
import { messageOf, ProjectError } from "../../contracts/errors.js";
import type { Project } from "../project/load-project.js";
import { showFile } from "../project/show-file.js";

const silent = (): void => undefined;

/**
 * Evaluates the user's modules as a run would. One that throws there would otherwise fail every workflow task, for
 * ever, in runs that look alive.
 */
export function tryBundle(code: string, project: Project, moduleFiles: ReadonlyMap<string, string>): void {
  const loaded = new Map<string, { error?: unknown }>();
  const moduleCache = new Proxy(
    {},
    { get: (_, id: string) => loaded.get(id), set: (_, id: string, module) => loaded.set(id, module) !== undefined },
  );
  const context = createContext({
    ...{ URL, URLSearchParams, TextEncoder, TextDecoder, AbortController, AsyncLocalStorage, assert, atob, btoa },
    console: { log: silent, warn: silent, error: silent, info: silent, debug: silent },
    __webpack_module_cache__: moduleCache,
  });
  try {
    runInContext(`${code}\n;__TEMPORAL__.preloadModules();`, context);
    context.__TEMPORAL_ACTIVATOR__ = { now: Date.now(), currentRandom: Math.random };
    const entry = runInContext("__TEMPORAL__.importWorkflows()", context);
    if (typeof entry.default !== "function") throw new Error("the bundle has no workflow function");
  } catch (error) {
    // Every module on the way to the one that threw has the error, and the innermost was loaded last.
    const failed = [...loaded].flatMap(([id, module]) => (module.error ? (moduleFiles.get(id) ?? []) : []));
    const file = failed.findLast((each) => project.modules.has(each));
    if (file === undefined)
      throw new ProjectError(`the workflows cannot be loaded in the sandbox: ${messageOf(error)}`);
    const message = messageOf(error);
    const through = file === failed.at(-1) ? "" : ` It imports ${showFile(failed.at(-1) ?? "")}, where`;
    const remedy = message.includes("*.driver.ts") ? "" : ". Move what only a driver needs to a *.driver.ts file.";
    throw new ProjectError(
      `${showFile(file)} cannot be loaded in the sandbox${through ? `.${through}` : ":"} ${message}${remedy}`,
    );
  }
}
