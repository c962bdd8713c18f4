import { ITEM_RECORD } from "../../contracts/envelope.js";
import { RunError } from "../../contracts/errors.js";
import type { Journal } from "../../contracts/journal.js";
import { withoutIndexes } from "../../contracts/paths.js";
import { listChoices } from "../../contracts/text.js";
import type { WorkflowRef } from "../../internals/temporal-history.js";
import { recordedEnvelope } from "../closed-envelope.js";
import type { ClientContext } from "../context.js";
import { describeRun } from "../describe-run.js";

/** Returns the `type` of the record at a path. */
type TypeAt = (path: string) => string | undefined;

/** Returns the agent step that has made the call at `path`, if that is an agent's call. */
function callerOf(path: string, typeAt: TypeAt): string | undefined {
  const [, around] = /^(.+)\/[^/]+\]$/s.exec(path) ?? [];
  return around !== undefined && typeAt(around) === "agent" ? around : undefined;
}

/** A fork starts at a step. An item and an agent's call have records too, but are not steps. */
export const isForkPoint = (path: string, typeAt: TypeAt): boolean =>
  typeAt(path) !== ITEM_RECORD && callerOf(path, typeAt) === undefined;

/**
 * Throws unless `from` is a step of the run. A child's envelope holds the records of only some of its items, so a path
 * is also accepted if another item has that step and the index is in range.
 */
export async function checkForkPoint(
  context: ClientContext,
  from: string,
  entries: Journal["entries"],
  workflows: WorkflowRef[],
): Promise<void> {
  const isJournaled = entries.some(({ step, tolerated }) => step === from && !tolerated);
  if (isJournaled && !from.endsWith("]")) return;

  const types = new Map<string, string>();
  const typeAt: TypeAt = (path) => types.get(path);
  const known = new Map<string, string>();
  const lastIndex = new Map<string, number>();
  for (const workflowId of new Set(workflows.map((workflow) => workflow.workflowId))) {
    const { steps } = await recordedEnvelope(context, await describeRun(context, workflowId));
    for (const { id, type, status, counts } of steps) {
      types.set(id, type);
      if (status === "skipped" || !isForkPoint(id, typeAt)) continue;
      if (id === from) return;
      if (!known.has(withoutIndexes(id))) known.set(withoutIndexes(id), id);
      if (counts !== undefined) lastIndex.set(id, counts.total - 1);
    }
  }
  const caller = callerOf(from, typeAt);
  if (caller !== undefined) {
    const reason = `${JSON.stringify(from)} is an agent's call, which is made again only with its whole step`;
    throw new RunError("input_invalid", `${reason}. Fork at ${JSON.stringify(caller)}.`);
  }
  const inRange = [...from.matchAll(/\[(\d+)\]\//g)].every(
    ({ 1: item, index }) => Number(item) <= (lastIndex.get(from.slice(0, index)) ?? -1),
  );
  if (isJournaled || (inRange && known.has(withoutIndexes(from)))) return;
  throw new RunError(
    "input_invalid",
    `the run has no step ${JSON.stringify(from)}. Its steps: ${listChoices(known.values())}.`,
  );
}
