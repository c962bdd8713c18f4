// Relies on: which of zod's functions change its global state, and the globals in which it keeps that state.
//
// Evaluating zod costs a run many milliseconds, so all runs share one copy where they can. They cannot when the user's
// code changes zod's configuration or its registry of schemas, because one run would then leave its changes to the next.

/** Whether a file may change zod's global state. A false alarm only costs time. */
export const changesZodState = (source: string): boolean =>
  /\b(config|setErrorMap|register|meta|fromJSONSchema)\(|\bglobalRegistry\b/.test(source);

/**
 * Source to evaluate after a shared zod has loaded. Temporal then freezes every global, but zod writes to its own on
 * first use. zod keeps references to them, so deleting the globals leaves it working and out of Temporal's reach.
 */
export const hideZodGlobals =
  'for (const name of Object.keys(globalThis)) if (name.startsWith("__zod")) delete globalThis[name];';

type Registry = { get(schema: object): unknown };

/** Returns the registry of a zod that the run has evaluated itself, as it does the one that a package imports. */
export const runRegistry = (): Registry | undefined =>
  (globalThis as { __zod_globalRegistry?: Registry }).__zod_globalRegistry;
