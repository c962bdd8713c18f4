import { type JournalEntry, toolInputs } from "../../contracts/journal.js";
import type { Json } from "../../contracts/json.js";
import {
  type AttemptResult,
  type Invocation,
  runTool,
  runToolBatch,
  type ToolRequest,
  type ToolResult,
} from "../../contracts/operations.js";
import { hashInputs } from "../../storage/journal.js";

export function toolRequests(invocation: Partial<Invocation>): ToolRequest[] {
  if (invocation.op === runTool.name) return [invocation.request as ToolRequest];
  return invocation.op === runToolBatch.name ? (invocation.request as ToolRequest[]) : [];
}

/** Returns an entry for each tool call that has succeeded in this operation, which may be a batch. */
export function finishedCalls(
  invocation: Partial<Invocation>,
  result: unknown,
): { entry: JournalEntry; inputs: Json }[] {
  const replies = (invocation.op === runTool.name ? [{ result }] : result) as AttemptResult<ToolResult>[];
  return toolRequests(invocation).flatMap(({ step, tool, input, context }, index) => {
    const reply = replies[index];
    if (reply === undefined || !("result" in reply)) return [];
    const { output, artifacts } = reply.result;
    const inputs = toolInputs(tool, input, context);
    return { entry: { step, hash: hashInputs(inputs), output, artifacts }, inputs };
  });
}
