import { RunError } from "../../contracts/errors.js";
import { isRecord } from "../../contracts/json.js";
import {
  amount,
  anything,
  fieldProblems,
  listOf,
  name,
  object,
  type Rules,
  required,
  rule,
  text,
} from "../../contracts/rules.js";
import type { SchemaInput, SchemaOutput } from "../../contracts/schema.js";
import { type Driver, type DriverCard, type DriverKind, defineDriver } from "../../definition/driver.js";
import type { Tool, ToolCall } from "../../definition/tool.js";

export interface DriverOptions {
  id: string;
  description?: string;
  /** The driver's cost relative to a tool's other candidates. The lowest is chosen. */
  cost?: number;
}

/** Makes a part of a request from the tool's input. */
export type FromInput<T extends Tool, Part> = (input: SchemaOutput<T["inputSchema"]>) => Part;

/** Makes the tool's output from what came back. */
export type ToOutput<T extends Tool, Reply> = (reply: Reply) => SchemaInput<T["outputSchema"]>;

/** Text, or the name of a variable that the worker reads at each call. */
export type Setting = string | { env: string; prefix?: string };

/**
 * The rule for a `Setting` accepts anything, because `process.env.X` is only a stub in the sandbox. The value is
 * checked when a call reads it.
 */
export const setting = anything;

export interface DriverSpec<Call> {
  /** The name of the function that users call, such as `httpDriver`, for errors. */
  factory: string;
  kind: DriverKind;
  rules: Rules;
  callRules: Rules;
  /** Returns a problem between a call's fields, which the rules for single fields cannot find. */
  conflict?(call: Call): string | undefined;
  /** Returns what workflow code must know of a call, which goes in the driver's card. */
  card?(call: Call): Partial<DriverCard["implements"][number]>;
  execute(call: Call, toolCall: ToolCall): unknown;
  /** A driver that can list its tools needs no `calls`. */
  server?: Driver["~server"];
}

const tool = rule("a tool, as defineTool gives", (value) => isRecord(value) && name.holds(value.id));

function problemsOf<Call extends { tool: Tool }>(
  options: { calls: readonly Call[] },
  spec: DriverSpec<Call>,
): string[] {
  const problems = fieldProblems(options, {
    id: required(name),
    description: text,
    cost: amount,
    ...spec.rules,
    calls: required(listOf(object({ tool: required(tool), ...spec.callRules }), spec.server ? 0 : 1)),
  });
  if (problems.length > 0) return problems;
  return options.calls.flatMap((call, index) => {
    const repeated = options.calls.findIndex(({ tool }) => tool.id === call.tool.id) < index;
    const conflict = repeated ? `the tool "${call.tool.id}" is listed twice` : spec.conflict?.(call);
    return conflict === undefined ? [] : [`calls[${index}]: ${conflict}`];
  });
}

/** Checks the options of a built-in kind of driver, and defines the driver that they describe. */
export function describeDriver<Call extends { tool: Tool }>(
  options: DriverOptions & { calls: readonly Call[] },
  spec: DriverSpec<Call>,
): Driver {
  const problems = problemsOf(options, spec);
  if (problems.length > 0) throw new RunError("invalid_workflow", `${spec.factory}: ${problems.join("; ")}`);
  const { id, description = "", cost, calls } = options;
  return defineDriver({
    id,
    name: id,
    description,
    kind: spec.kind,
    cost,
    implements: calls.map((call) => ({ tool: call.tool.id, ...spec.card?.(call) })),
    implementations: calls.map((call) => ({ tool: call.tool, execute: (toolCall) => spec.execute(call, toolCall) })),
    ...(spec.server && { "~server": spec.server }),
  });
}
