import type { SchemaOutput } from "../../contracts/schema.js";
import type { ApprovalMode } from "../approval.js";
import type { ExecutableTool, Tool } from "../tool.js";
import type { EntryOptions, McpEntry, WorkflowEntry } from "../tool-entry.js";
import type { ToolChoice } from "../tool-route.js";
import type { InputOf, OutputOf, Workflow } from "../workflow.js";

// `Callee` is the tool or the workflow that an entry names. The compiler infers one for each position in the list, from
// which that entry's `approval.when` and `toModelOutput` get the types of their arguments. No other member of these unions
// may give those two a signature, or the compiler would have two to choose from, and take neither.

type OptionsFor<Callee> = [Callee] extends [Tool]
  ? EntryOptions<SchemaOutput<Callee["inputSchema"]>, SchemaOutput<Callee["outputSchema"]>>
  : [Callee] extends [Workflow]
    ? EntryOptions<InputOf<Callee>, OutputOf<Callee>>
    : EntryOptions<Record<string, unknown>>;

type Naming<Callee> =
  | (Omit<ToolChoice, "tool"> & { tool: Callee } & ({ tool: ExecutableTool } | { tool: Tool; candidates: object }))
  | (WorkflowEntry & { workflow: Callee })
  | McpEntry;

type BareTool = Omit<ExecutableTool, "approval">;

type Entry<Callee> = BareTool | (Naming<Callee> & OptionsFor<NoInfer<Callee>>);

/** An entry of a list whose positions the compiler cannot tell, as when a selector chooses between two lists. */
type AnyEntry = (BareTool | Naming<unknown>) & {
  approval?: ApprovalMode | object;
  endsTurn?: boolean;
  toModelOutput?: object;
};

export type ToolEntries<Callees extends readonly unknown[]> =
  { readonly [K in keyof Callees]: Entry<Callees[K]> } | readonly AnyEntry[];
