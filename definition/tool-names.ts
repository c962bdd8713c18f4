import type { Checked } from "../contracts/schema.js";
import { hasExecute } from "./tool.js";
import { isMcpEntry, isWorkflowEntry, type ToolEntry } from "./tool-entry.js";
import { routeOf } from "./tool-route.js";

/** Something that a model may call, and the position in `tools` of the entry that it comes from. */
export interface Callable {
  id: string;
  kind: "tool" | "workflow" | "mcp";
  entry: number;
  /** A tool's own, by which two tools with one id are told from one that is listed twice. */
  execute?: unknown;
}

/** What every provider accepts as a name. */
export const nameFor = (id: string): string =>
  id
    .replace(/[^\w-]/g, "_")
    .replace(/^(?=[\d-]|$)/, "_")
    .slice(0, 60);

function clash(a: Callable, b: Callable, selected: boolean): boolean {
  // A server's own names are not the user's to change, and a list of plain tools has always been allowed to repeat one.
  if (a.entry === b.entry) return false;
  if (a.kind !== "tool" || b.kind !== "tool") return true;
  return a.id === b.id && (selected || (a.execute !== undefined && b.execute !== undefined && a.execute !== b.execute));
}

const nouns = { tool: "the tool", workflow: "the workflow", mcp: "the MCP tool" };

const describe = ({ kind, id, entry }: Callable): string => `${nouns[kind]} "${id}" of tools[${entry}]`;

/**
 * Returns the names by which a model calls these. Two that would share a name are refused, or else the later gets a
 * suffix. `selected` says that a selector gave the list.
 */
export function modelNames(callables: readonly Callable[], selected: boolean): Checked<string[]> {
  const named = new Map<string, Callable>();
  for (const callable of callables) {
    const wanted = nameFor(callable.id);
    let name = wanted;
    for (let n = 2, other = named.get(name); other !== undefined; other = named.get(name)) {
      if (nameFor(other.id) === wanted && clash(other, callable, selected)) {
        const remedy = [other.kind, callable.kind].includes("mcp")
          ? 'Give the server\'s entry a "prefix", or leave the tool out with "only"'
          : "Leave one out, or give it another id";
        return {
          problem: `two tools have the name "${wanted}": ${describe(other)} and ${describe(callable)}. ${remedy}`,
        };
      }
      name = `${wanted}_${n++}`;
    }
    named.set(name, callable);
  }
  return { value: [...named.keys()] };
}

/** Says why a model cannot be offered these entries, as far as that can be told without asking a server. */
export function offerProblem(entries: readonly ToolEntry[], selected: boolean): string | undefined {
  const bare = entries.filter(isWorkflowEntry).find(({ workflow }) => workflow.inputSchema === undefined);
  if (bare !== undefined) {
    return `the workflow "${bare.workflow.id}" is in "tools", so it needs an "inputSchema" to tell the model what to give it`;
  }
  const callables = entries.flatMap((given, entry): Callable[] => {
    if (isWorkflowEntry(given)) return [{ id: String(given.workflow.id), kind: "workflow", entry }];
    if (isMcpEntry(given))
      return (given.only ?? []).map((name) => ({ id: (given.prefix ?? "") + name, kind: "mcp", entry }));
    const { tool } = routeOf(given);
    return [{ id: tool.id, kind: "tool", entry, execute: hasExecute(tool) ? tool.execute : undefined }];
  });
  return modelNames(callables, selected).problem;
}
