import { RunError } from "../../contracts/errors.js";
import { duration, listOf, name, required, temporalName } from "../../contracts/rules.js";
import type { SchemaOutput } from "../../contracts/schema.js";
import type { TemporalTarget } from "../../contracts/temporal-target.js";
import type { Driver } from "../../definition/driver.js";
import type { Tool } from "../../definition/tool.js";
import { type DriverOptions, describeDriver } from "./describe-driver.js";

export type TemporalCall<T extends Tool = Tool> = {
  tool: T;
  /** The fields of the input to pass, one as each argument. Default: the whole input, as the only argument. */
  args?: readonly (keyof SchemaOutput<T["inputSchema"]> & string)[];
} & ({ activity: string; heartbeatTimeoutMs?: number } | { workflow: string });

export interface TemporalDriverOptions<Tools extends readonly Tool[] = readonly Tool[]> extends DriverOptions {
  /** The task queue of the user's own Temporal worker, in the run's namespace. */
  taskQueue: string;
  calls: { readonly [K in keyof Tools]: TemporalCall<Tools[K]> };
}

type Call = { tool: Tool } & Omit<TemporalTarget, "taskQueue">;

/**
 * Defines a driver whose calls are plain Temporal activities or child workflows, on a worker that knows nothing of
 * Perdure.
 */
export function temporalDriver<Tools extends readonly Tool[]>(given: TemporalDriverOptions<Tools>): Driver {
  const options = given as unknown as DriverOptions & { taskQueue: string; calls: Call[] };
  return describeDriver<Call>(options, {
    factory: "temporalDriver",
    kind: "sdk",
    rules: { taskQueue: required(temporalName) },
    callRules: { activity: temporalName, workflow: temporalName, args: listOf(name), heartbeatTimeoutMs: duration },
    conflict: ({ activity, workflow, heartbeatTimeoutMs }) => {
      if ((activity === undefined) === (workflow === undefined)) return 'give either "activity" or "workflow"';
      return workflow && heartbeatTimeoutMs ? '"heartbeatTimeoutMs" is for an activity' : undefined;
    },
    card: ({ tool: _, ...target }) => ({ temporal: { ...target, taskQueue: options.taskQueue } }),
    // On Temporal, workflow code makes the call from the card, and this is never reached.
    execute: ({ tool }) => {
      throw new RunError(
        "no_route",
        `the driver "${options.id}" calls Temporal, which a run in this process is without. ` +
          `Give "${tool.id}" another driver here, or run the workflow on a worker.`,
      );
    },
  });
}
