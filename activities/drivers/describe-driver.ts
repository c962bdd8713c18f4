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
  /** Relative to the other candidates: the lowest wins. */
  cost?: number;
}

/** Makes a part of a request from the tool's input. */
export type FromInput<T extends Tool, Part> = (input: SchemaOutput<T["inputSchema"]>) => Part;

/** Makes the tool's output from what came back. */
export type ToOutput<T extends Tool, Reply> = (reply: Reply) => SchemaInput<T["outputSchema"]>;

/** Text, or the name of a variable that the worker reads at each call. */
export type Setting = string | { env: string; prefix?: string };

/** It may be `process.env.X`, which is only a stub in the sandbox, so it is checked when a call reads it. */
export const setting = anything;

export interface DriverForm<Call> {
  /** The constructor's name, for errors. */
  maker: string;
  kind: DriverKind;
  rules: Rules;
  callRules: Rules;
  /** What rules cannot say of a call. */
  conflict?(call: Call): string | undefined;
  /** What workflow code must know of a call. */
  card?(call: Call): Partial<DriverCard["implements"][number]>;
  execute(call: Call, toolCall: ToolCall): unknown;
}

const tool = rule("a tool, as defineTool gives", (value) => isRecord(value) && name.holds(value.id));

function problemsOf<Call extends { tool: Tool }>(
  options: { calls: readonly Call[] },
  form: DriverForm<Call>,
): string[] {
  const problems = fieldProblems(options, {
    id: required(name),
    description: text,
    cost: amount,
    ...form.rules,
    calls: required(listOf(object({ tool: required(tool), ...form.callRules }), 1)),
  });
  if (problems.length > 0) return problems;
  return options.calls.flatMap((call, index) => {
    const repeated = options.calls.findIndex(({ tool }) => tool.id === call.tool.id) < index;
    const conflict = repeated ? `the tool "${call.tool.id}" is listed twice` : form.conflict?.(call);
    return conflict === undefined ? [] : [`calls[${index}]: ${conflict}`];
  });
}

/** Checks a constructor's options, and defines the driver that they describe. */
export function describeDriver<Call extends { tool: Tool }>(
  options: DriverOptions & { calls: readonly Call[] },
  form: DriverForm<Call>,
): Driver {
  const problems = problemsOf(options, form);
  if (problems.length > 0) throw new RunError("invalid_workflow", `${form.maker}: ${problems.join("; ")}`);
  const { id, description = "", cost, calls } = options;
  return defineDriver({
    id,
    name: id,
    description,
    kind: form.kind,
    cost,
    implements: calls.map((call) => ({ tool: call.tool.id, ...form.card?.(call) })),
    implementations: calls.map((call) => ({ tool: call.tool, execute: (toolCall) => form.execute(call, toolCall) })),
  });
}
