import { type ListedTool, listTools } from "../../../contracts/agents/listed-tools.js";
import type { OfferedTool } from "../../../contracts/agents/model-call.js";
import { RunError } from "../../../contracts/errors.js";
import type { JsonObject } from "../../../contracts/json.js";
import { describeSchema } from "../../../contracts/json-schema/describe.js";
import { shown } from "../../../contracts/json-schema/revive.js";
import { resolve, wrapSchema } from "../../../contracts/json-schema/subschemas.js";
import type { Schema } from "../../../contracts/schema.js";
import { DEFAULT_TIMEOUT_MS, listedTool, mutates } from "../../../definition/tool.js";
import {
  type EntryOptions,
  isMcpEntry,
  isWorkflowEntry,
  type McpEntry,
  type ToolEntry,
} from "../../../definition/tool-entry.js";
import type { Callable } from "../../../definition/tool-names.js";
import { routeOf } from "../../../definition/tool-route.js";
import type { Workflow } from "../../../definition/workflow.js";
import type { ToolCallSpec } from "../../calls/call-tool.js";
import { runOperation } from "../../calls/retrying.js";
import type { StepContext } from "../../context.js";

/** One thing that a model may call. */
export interface Offer extends OfferedTool, Callable, EntryOptions {
  /** Providers take only objects as arguments, so any other input is asked for as `{ input }`. */
  wrapped: boolean;
  /** The input's own JSON Schema, by which its dates are revived. */
  input: JsonObject;
  mutates: boolean;
  target: Omit<ToolCallSpec, "input"> | { workflow: Workflow };
}

type Found = Pick<Offer, "id" | "kind" | "description" | "input" | "mutates" | "target">;

/** Refuses an input that cannot be described, since the model could only guess its fields. */
function describeInput(ctx: StepContext, schema: Schema | undefined, owner: string): JsonObject {
  if (schema === undefined) return { type: "object" };
  const described = describeSchema(schema, ctx.execution.host.zodConverters);
  if (described.problem === undefined) return described.value;
  throw new RunError(
    "invalid_workflow",
    `the "inputSchema" of ${owner} cannot be shown to a model: ${described.problem}. Use a zod schema, or ` +
      "another that implements Standard JSON Schema.",
  );
}

function declaredBy(ctx: StepContext, entry: Exclude<ToolEntry, McpEntry>): Found {
  if (isWorkflowEntry(entry)) {
    const { workflow, description = workflow.description ?? "" } = entry;
    const input = describeInput(ctx, workflow.inputSchema, `workflow "${workflow.id}"`);
    return { id: workflow.id, kind: "workflow", description, input, mutates: mutates(entry), target: { workflow } };
  }
  const target = routeOf(entry);
  const { id, description, inputSchema } = target.tool;
  const input = describeInput(ctx, inputSchema, `tool "${id}"`);
  return { id, kind: "tool", description, input, mutates: mutates(target.tool), target };
}

/** The listing is an operation, so a replay finds it in history, whatever the server would say by then. */
async function listedBy(ctx: StepContext, entry: McpEntry): Promise<Found[]> {
  const { mcp: driver, only, prefix = "", timeoutMs = DEFAULT_TIMEOUT_MS, taskQueue } = entry;
  const request = { driver: driver.id, only, timeoutMs };
  const listing = await runOperation(ctx, listTools, request, { driver, timeoutMs, taskQueue });
  return listing.map(({ name, description, schema: input, readOnly, idempotent }: ListedTool) => {
    const id = prefix + name;
    const listed = { name, readOnly };
    const tool = { ...listedTool(id, listed), idempotent };
    const candidates = [{ ...driver, implements: [{ tool: id }] }];
    const target = { tool, candidates, listed, timeoutMs, taskQueue };
    return { id, kind: "mcp", description, input, mutates: !readOnly, target };
  });
}

/** Returns what the entries offer, in their order. The names are yet to be chosen. */
export async function offersOf(ctx: StepContext, entries: readonly ToolEntry[]): Promise<Omit<Offer, "name">[]> {
  const offers: Omit<Offer, "name">[] = [];
  for (const [index, entry] of entries.entries()) {
    const { approval, endsTurn, toModelOutput } = entry;
    for (const found of isMcpEntry(entry) ? await listedBy(ctx, entry) : [declaredBy(ctx, entry)]) {
      const { input } = found;
      const wrapped = (resolve(input, input.$ref) ?? input).type !== "object";
      const schema = shown(wrapped ? wrapSchema("input", input) : input);
      offers.push({ ...found, entry: index, schema, wrapped, approval, endsTurn, toModelOutput });
    }
  }
  return offers;
}
