import { AsyncLocalStorage } from "node:async_hooks";
import { HOOK_EVENT } from "../contracts/gates.js";
import type { ToolRequest } from "../contracts/operations.js";

const globals = globalThis as { [HOOK_EVENT]?: AsyncLocalStorage<unknown> };

/** Lets `approvalLink` tell which gate a hook's driver was called for, where a path has several gates in turn. */
export function withHookEvent<T>({ step, input }: ToolRequest, call: () => T): T {
  if (!/\/opened#\d+$/.test(step)) return call();
  globals[HOOK_EVENT] ??= new AsyncLocalStorage();
  return globals[HOOK_EVENT].run(input, call);
}
