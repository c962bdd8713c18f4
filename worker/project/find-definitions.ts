import { isRecord } from "../../contracts/json.js";
import { isSchema } from "../../contracts/schema.js";
import type { Driver } from "../../definition/driver.js";
import type { ExecutableTool } from "../../definition/tool.js";
import { hasExecute, ownDriver } from "../../definition/tool.js";
import { isWorkflow } from "../../definition/workflow.js";

export function isDriver(value: unknown): value is Driver {
  return isRecord(value) && typeof value.id === "string" && "implements" in value && "implementations" in value;
}

/** A client too may have an `id` and an `execute`, beside its password. It is not a plain object with a schema. */
export function isExecutableTool(value: unknown): value is ExecutableTool {
  return isContainer(value) && hasExecute(value) && isSchema(value.inputSchema);
}

/** Returns the value if it is a driver, or its own driver if it is a tool with `execute`. */
export function asDriver(value: unknown): Driver | undefined {
  return isDriver(value) ? value : isExecutableTool(value) ? ownDriver(value) : undefined;
}

/** Whether to search a value for definitions: a plain object, an array or a workflow, but not a schema or a client. */
export function isContainer(value: unknown): value is object {
  if (Array.isArray(value) || isWorkflow(value)) return true;
  return isRecord(value) && [null, Object.prototype].includes(Object.getPrototypeOf(value));
}

/** Returns what `as` makes of the values in `root` and in its containers, at any depth. It calls none of the user's getters. */
export function findWithin<T>(root: unknown, as: (value: unknown) => T | undefined): T[] {
  const seen = new Set<unknown>([root]);
  const found: T[] = [];
  for (const value of seen) {
    const one = as(value);
    if (one !== undefined) found.push(one);
    else if (isContainer(value)) {
      for (const { value: member } of Object.values(Object.getOwnPropertyDescriptors(value))) seen.add(member);
    }
  }
  return found;
}

export const findDrivers = (root: unknown): Driver[] => findWithin(root, asDriver);

/** Returns a module's exports, by name. A CommonJS module's `module.exports` is its default export. */
export function exportsOf(exports: unknown): [string, unknown][] {
  if (!isRecord(exports)) return [["default", exports]];
  return exports.__esModule ? Object.entries(exports) : [...Object.entries(exports), ["default", exports]];
}
