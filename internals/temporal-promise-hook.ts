// Relies on: how @temporalio/worker's promise hook reaches into the sandbox (`setPromiseHook` in vm-shared.ts).
//
// To answer its `__stack_trace` query, Temporal records a stack for every promise that a workflow makes, and has no
// option to turn that off. For each promise it compiles two functions through `Promise.constructor`, one to find the
// run and one to find `Error`, and then formats a stack. Together these cost more than the whole interpreter.
//
// This patch answers those two sources with functions that are compiled already, and hands the hook an `Error` that
// has no stack. The real `Error` is untouched. The run's `info` still gets through, because Temporal uses it to tell
// which run an unhandled rejection belongs to.

/** Source to evaluate once in the sandbox, before Temporal freezes the globals. */
export const skipPromiseStacks = `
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
});`;
