import type { TaskOutcome } from "../../contracts/graphs/graph.js";
import { defined } from "../../contracts/json.js";
import { Value } from "../value.js";

/** A task's outcome, with its output left where it is, which may be in storage. */
export type TaskEnd = Omit<TaskOutcome, "output"> & {
  output?: Value;
  /** In a retry: it lies at or after the fork, so its dependents must run again. */
  forked?: boolean;
};

export function taskOutcome({ output, forked: _, ...fields }: TaskEnd): Value {
  const members = Object.entries(defined(fields)).map(([key, field]): [string, Value] => [key, Value.of(field)]);
  return Value.object(output === undefined ? members : [...members, ["output", output]]);
}
