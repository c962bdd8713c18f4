import { expect, test } from "vitest";
import { changesZodState, hideZodGlobals } from "../../dist/internals/zod-globals.js";

const globalsBefore = Object.keys(globalThis);
const { z } = await import("zod");
const addedGlobals = () => Object.keys(globalThis).filter((name) => !globalsBefore.includes(name));

test("every global that zod adds is hidden, and zod works without them", () => {
  expect(addedGlobals()).not.toEqual([]);
  new Function(hideZodGlobals)();
  expect(z.object({ a: z.string().describe("A") }).parse({ a: "" })).toEqual({ a: "" });
  expect(addedGlobals()).toEqual([]);
});

/** Calls each of an object's functions, and returns the names of those that leave something in zod's global state. */
function changingState(owner: any): string[] {
  // The first schema fills in defaults, which are the same for every run.
  z.object({});
  const defaults = { ...z.config() };
  const state = () => [Object.entries(z.config()), Object.keys(z.toJSONSchema(z.globalRegistry).schemas)];
  const names = new Set<string>();
  for (let each = owner; each && each !== Object.prototype; each = Object.getPrototypeOf(each)) {
    for (const name of Object.getOwnPropertyNames(each)) names.add(name);
  }
  return [...names].filter((name) =>
    [[{ id: name }], [z.globalRegistry, { id: name }]].some((args) => {
      const before = JSON.stringify(state());
      try {
        Promise.resolve(owner[name](...args)).catch(() => {});
      } catch {}
      const changed = JSON.stringify(state()) !== before;
      z.globalRegistry.clear();
      for (const key of Object.keys(z.config())) delete z.config()[key];
      z.config(defaults);
      return changed;
    }),
  );
}

test("each function of zod's that changes its global state is noticed in a file", () => {
  const names = [...changingState(z), ...changingState(z.string())].sort();
  expect(names).toEqual(["config", "fromJSONSchema", "meta", "register", "setErrorMap"]);
  for (const name of names) expect(changesZodState(`z.${name}(x)`)).toBe(true);
  expect(changesZodState('z.globalRegistry.add(schema, { id: "a" })')).toBe(true);
  expect(changesZodState('z.object({ config: z.string().describe("meta") })')).toBe(false);
});
