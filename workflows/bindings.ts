import type { Bindings } from "../contracts/steps.js";
import { type Scope, STEP_KEY } from "./scope.js";
import type { Value } from "./value.js";

export type Read = (value: Value | undefined) => unknown;

/** A scope as selectors see it. Nothing is copied or decoded until it is read, so its size costs nothing. */
export function bindingsOf(scope: Scope, source: { runBinding: Bindings["run"]; read: Read }): Bindings {
  const { read } = source;
  const find = (id: string | symbol): Value | undefined =>
    typeof id === "string" ? scope.get(STEP_KEY + id) : undefined;
  let steps: Bindings["steps"] | undefined;
  return {
    get run() {
      return source.runBinding;
    },
    get input() {
      return read(scope.get("input"));
    },
    get steps() {
      steps ??= new Proxy(
        {},
        {
          get: (_, id) => read(find(id)),
          has: (_, id) => find(id) !== undefined,
          ownKeys: () => scope.stepIds(),
          getOwnPropertyDescriptor: (_, id) =>
            find(id) && { enumerable: true, configurable: true, get: () => read(find(id)) },
          set: (_, id) => {
            throw new TypeError(`b.steps.${String(id)} cannot be assigned: bindings are immutable`);
          },
        },
      );
      return steps;
    },
    get item() {
      return read(scope.get("item"));
    },
    get index() {
      return read(scope.get("index")) as number | undefined;
    },
    get error() {
      return read(scope.get("error")) as Bindings["error"];
    },
  };
}
