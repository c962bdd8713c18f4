import { isRecord } from "../contracts/json.js";
import {
  callable,
  duration,
  flag,
  listOf,
  name,
  object,
  refined,
  required,
  rule,
  temporalName,
  text,
} from "../contracts/rules.js";
import { type Approval, approvalRule } from "./approval.js";
import type { DriverCard } from "./driver.js";
import type { ToolRef } from "./tool-route.js";
import { toolRefWith } from "./tool-rules.js";
import { isWorkflow, type Workflow } from "./workflow.js";

/** What any entry of an agent's `tools` may say. */
export interface EntryOptions<Input = unknown, Output = unknown> {
  /** Takes the place of a tool's own `approval`. */
  approval?: Approval<Input>;
  /** A call that succeeds ends the turn, and the model is not asked again. */
  endsTurn?: boolean;
  /** A pure function that returns what the model reads in place of the output. */
  toModelOutput?(output: Output): unknown;
}

/** A subworkflow that the model calls by its id, with its `inputSchema`. */
export interface WorkflowEntry<W extends Workflow = Workflow> {
  workflow: W;
  /** Default: the workflow's. */
  description?: string;
  /** What a call changes in the world. With any, the call overlaps with no other. */
  mutates?: readonly string[];
}

/** The tools that the server of an `mcpDriver` lists as the step starts. */
export interface McpEntry {
  mcp: DriverCard;
  /** The server's names of the tools to offer. Default: all. */
  only?: readonly string[];
  /** Goes before each name, to keep apart the tools of two servers. */
  prefix?: string;
  /** For the listing, and for one attempt at a call. Default: 30,000. */
  timeoutMs?: number;
  taskQueue?: string;
}

/** One entry of an agent's `tools`. */
export type ToolEntry = (ToolRef | WorkflowEntry | McpEntry) & EntryOptions;

export const isWorkflowEntry = (entry: unknown): entry is WorkflowEntry => isRecord(entry) && "workflow" in entry;
export const isMcpEntry = (entry: unknown): entry is McpEntry => isRecord(entry) && "mcp" in entry;

const optionRules = { approval: approvalRule, endsTurn: flag, toModelOutput: callable };

const toolEntry = toolRefWith(optionRules);

const workflowEntry = object({
  workflow: required(rule("a workflow", isRecord)),
  description: text,
  mutates: listOf(text),
  ...optionRules,
});

const mcpEntry = object({
  mcp: required(
    rule("what mcpDriver gives", (value) => isRecord(value) && value.kind === "mcp" && name.holds(value.id)),
  ),
  only: listOf(name),
  prefix: name,
  timeoutMs: duration,
  taskQueue: temporalName,
  ...optionRules,
});

export const toolEntries = listOf(
  refined(rule("an object", isRecord), (entry: object, walker) => {
    if (isWorkflow(entry)) return walker.error("to offer a workflow, write { workflow }");
    if ("implements" in entry) return walker.error("a driver is not a tool. To offer an MCP server's, write { mcp }");
    return walker.check(isWorkflowEntry(entry) ? workflowEntry : isMcpEntry(entry) ? mcpEntry : toolEntry, entry);
  }),
);

/** Returns the workflows among a step's `tools`, as far as they are known before it runs. It trusts no type. */
export function workflowsIn(tools: unknown): Workflow[] {
  return Array.isArray(tools) ? tools.filter(isWorkflowEntry).map(({ workflow }) => workflow) : [];
}
