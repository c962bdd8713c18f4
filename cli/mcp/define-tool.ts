import type { ToolAnnotations } from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";
import type { Json } from "../../contracts/json.js";
import { listChoices } from "../../contracts/text.js";
import { decodeValue } from "../../contracts/values.js";
import type { McpRuntime } from "./runtime.js";

export interface McpTool<Input extends z.ZodObject = z.ZodObject> {
  name: string;
  description: string;
  input: Input;
  annotations?: ToolAnnotations;
  /** `signal` aborts when the client no longer wants the reply. */
  run(input: z.output<Input>, runtime: McpRuntime & { allowApprove: boolean; signal: AbortSignal }): Promise<object>;
}

export const defineMcpTool = <Input extends z.ZodObject>(tool: McpTool<Input>): McpTool => tool;

/** An object that refuses an unknown field, and lists the known ones: a misspelt cap must not mean no cap. */
export function fields<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === "unrecognized_keys"
        ? `Unknown field ${listChoices(issue.keys.map((key) => JSON.stringify(key)))} (fields: ${listChoices(Object.keys(shape))})`
        : undefined,
  });
}

export const nonEmpty = z.string().min(1);

/** Its types are listed, since models tend to send an argument that has no type as a string of JSON. */
const anyJson = z.unknown().meta({
  anyOf: [
    { type: "object", additionalProperties: true },
    { type: "array", items: {} },
    ...(["string", "number", "boolean", "null"] as const).map((type) => ({ type })),
  ],
});

/** Any value, in the wire form in which a gate's value is shown. */
export const anyValue = anyJson.transform((json) => decodeValue(json as Json));

export const runId = nonEmpty.describe("What workflow_start, workflow_run or workflow_list gave.");

export const maxTotalCostUsd = z.number().min(0).optional().describe("The most that agents may spend, in dollars.");

/** The maximum is below the minute after which the MCP SDK's client times a call out. */
export const waitSeconds = z
  .number()
  .min(0)
  .max(50)
  .optional()
  .describe("Wait this long for the run to end or to need an answer.");

export const tags = z.record(z.string(), z.string()).optional();
