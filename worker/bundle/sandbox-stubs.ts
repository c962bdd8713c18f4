// A workflow file may also define drivers, and so may import things that only Node has. In the sandbox each of those is a
// stub: importing it is harmless, and using it throws an error that says where the use belongs. This module runs there.
import { leaveSelector } from "../../definition/tool.js";

let loading = false;

/** Evaluates the user's modules. Meanwhile a file may read `process.env.X`, to keep it for a driver's later use. */
export function whileLoading<T>(load: () => T): T {
  leaveSelector();
  loading = true;
  try {
    return load();
  } finally {
    loading = false;
  }
}

function refuse(name: string): never {
  throw new Error(
    loading
      ? `${name} is used at the top level of a workflow file, which also runs in the workflow sandbox. Use it inside ` +
          "a driver's function, or move it to a *.driver.ts file."
      : `${name} cannot be used in a selector, which must be a pure function of its bindings. This belongs in a tool.`,
  );
}

/** The properties that bundlers, promises and Perdure's checks read from any value. A stub has none of them. */
const PROBES = new Set<string | symbol>(["then", "__esModule", "~standard"]);

/** Returns a value that can be imported and passed around, and throws when it is called or turned into text or a number. */
export function stub(name: string, members: Record<string, unknown> = {}): unknown {
  // biome-ignore lint/complexity/useArrowFunction: only a function can be the target of `new` and `extends`
  const self: unknown = new Proxy(function () {}, {
    apply: () => refuse(name),
    construct: () => refuse(name),
    get(_target, key): unknown {
      if (key === Symbol.toPrimitive || key === Symbol.iterator || key === "toJSON") return () => refuse(name);
      if (typeof key === "symbol" || PROBES.has(key)) return undefined;
      if (key === "default") return self;
      if (Object.hasOwn(members, key)) return members[key];
      // The members of `process` are data, and `if (process.env.DEBUG)` must not quietly be true.
      if (!loading && name.startsWith("process")) refuse(`${name}.${key}`);
      return stub(`${name}.${key}`);
    },
  });
  return self;
}
