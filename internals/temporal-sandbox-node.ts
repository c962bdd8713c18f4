// Relies on: @temporalio/worker putting Node's own `URL` in its sandbox, and a subclass of Node's `AsyncLocalStorage` that
// is that sandbox's alone (`injectGlobals` in vm-shared.ts); and on its undocumented option `isolateExecutionTimeout`.
//
// The sandbox is there for determinism, not for security, and Temporal has no option that adds to it. The constructor of
// any function from outside compiles code outside, which is how the source in this file reaches Node.
import { SERVICES_GLOBAL } from "../contracts/sandbox.js";

/**
 * Temporal stops workflow code that has not yielded for this long, and fails its task. It leaves room for the
 * interpreter's own limit on a selector to come first, and is within a workflow task's ten seconds.
 */
export const sandboxTimeout = { isolateExecutionTimeout: "8s" };

/**
 * Before version 24, Node's `AsyncLocalStorage` keeps a stack of async ids. Code that is stopped in a promise's callback
 * leaves an id on it, and Node then aborts the process. These methods replace Node's. They use V8's promise hooks alone,
 * which is all that the sandbox needs, and they keep no stack. One thread shares one set of hooks.
 *
 * The same hooks tell which promises the user's code has made. Temporal would fail the workflow task, and every repeat of
 * it, for one that is left rejected, so it does not hear of those.
 */
const asyncContext = `
const shared = Symbol.for("perdure.asyncLocalStorage");
if (globalThis[shared]) return globalThis[shared];
const frame = Symbol("frame");
let current, hooks;
const enter = (storage, store) => {
  hooks ??= builtIn("v8").promiseHooks.createHook({
    init(promise) { if (current !== undefined) promise[frame] = current; },
    before(promise) { current = promise[frame]; },
    after() { current = undefined; },
  });
  current = new Map(current).set(storage, store);
};
const methods = {
  getStore() { return current?.get(this); },
  enterWith(store) { enter(this, store); },
  exit(call, ...args) { return this.run(undefined, call, ...args); },
  run(store, call, ...args) {
    const outer = current;
    enter(this, store);
    try { return call(...args); } finally { current = outer; }
  },
};
const usersCode = {};
let emit;
const asUsersCode = (call) => {
  if (emit === undefined) {
    emit = process.emit;
    process.emit = (event, ...args) =>
      (event === "unhandledRejection" && args[1]?.[frame]?.has(usersCode)) || emit.call(process, event, ...args);
  }
  return methods.run.call(usersCode, true, call);
};
return (globalThis[shared] = { methods, asUsersCode });`;

/** Node's timeout belongs to a script, so the script calls the function. It costs a thread for each call. */
const runWithin = `
let script, context;
return (timeout, call) => {
  script ??= new (builtIn("vm").Script)("call()");
  context ??= builtIn("vm").createContext();
  context.call = call;
  try {
    script.runInContext(context, { timeout, displayErrors: false });
    return true;
  } catch (error) {
    if (error?.code === "ERR_SCRIPT_EXECUTION_TIMEOUT") return false;
    throw error;
  } finally {
    context.call = undefined;
  }
};`;

/** A heap is at its fullest just before a collection, or at the end. */
const leastFreeHeap = `
const v8 = builtIn("v8");
return (call) => {
  const profiler = new v8.GCProfiler();
  let collections;
  profiler.start();
  try { call(); } finally { collections = profiler.stop().statistics; }
  const atEnd = v8.getHeapStatistics().total_available_size;
  return collections.reduce((least, { beforeGC }) => Math.min(least, beforeGC.heapStatistics.totalAvailableSize), atEnd);
};`;

/** V8 gives `gc` only to the contexts that are made once its flag is set. */
const collectGarbage = `
let gc;
return () => {
  if (gc === undefined) {
    builtIn("v8").setFlagsFromString("--expose-gc");
    gc = builtIn("vm").runInNewContext("gc");
  }
  gc();
};`;

/** Node's own would return objects from outside, which fail `instanceof`. A port makes them in the context that it is in. */
const structuredCloneInto = `
let from, to;
return (context, value, transfer) => {
  const threads = builtIn("worker_threads");
  if (from === undefined) {
    const channel = new threads.MessageChannel();
    [from, to] = [channel.port1, threads.moveMessagePortToContext(channel.port2, context)];
    from.unref();
    to.unref();
  }
  from.postMessage(value, transfer);
  return threads.receiveMessageOnPort(to).message;
};`;

const outside = (body: string): string => `URL.constructor("builtIn", ${JSON.stringify(body)})(builtIn)`;

/** Source to evaluate once in the sandbox, before Temporal freezes the globals. */
export const reachNode = `{
const node = URL.constructor("return globalThis")();
if (!node.process.getBuiltinModule && !node.process.mainModule)
  throw new Error("that takes Node 20.16, 22.3 or later, and this is " + node.process.version + ".");
const builtIn = (name) => node.process.getBuiltinModule?.(name) ?? node.process.mainModule.require(name);
const define = (name, value) => Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });

const { methods, asUsersCode } = ${outside(asyncContext)};
Object.assign(AsyncLocalStorage.prototype, methods);
define("${SERVICES_GLOBAL}", {
  realTime: () => node.performance.now(),
  runWithin: ${outside(runWithin)},
  asUsersCode,
  freeHeap: ${outside('return () => builtIn("v8").getHeapStatistics().total_available_size;')},
  leastFreeHeap: ${outside(leastFreeHeap)},
  collectGarbage: ${outside(collectGarbage)},
  cpuTime() {
    const { user, system } = node.process.cpuUsage();
    return (user + system) / 1000;
  },
});

// A getter on the global is called with the object that Node knows as the context.
let context;
Object.defineProperty(globalThis, "structuredClone", { configurable: true, get() { context = this; } });
globalThis.structuredClone;
delete globalThis.structuredClone;
const cloneInto = ${outside(structuredCloneInto)};
define("structuredClone", (value, options) => cloneInto(context, value, options?.transfer));

define("queueMicrotask", (call) => void Promise.resolve().then(call));
// Node makes some globals when they are first read. From version 22 on, it aborts if code in the sandbox does that.
const nodeGlobal = ${outside("return (name) => globalThis[name];")};
for (const name of ["AbortSignal", "DOMException", "Event", "CustomEvent", "EventTarget", "Headers", "FormData"]) define(name, nodeGlobal(name));
// Reading a blob waits for Node's event loop, which replay could not repeat.
const refuse = () => { throw new Error("a Blob cannot be read in a selector. This belongs in a tool."); };
define("Blob", class Blob extends nodeGlobal("Blob") {});
for (const name of ["arrayBuffer", "bytes", "stream", "text"]) Object.defineProperty(Blob.prototype, name, { value: refuse });
}`;
