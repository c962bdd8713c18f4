import { Cancelled, RunError } from "../../contracts/errors.js";
import { fitId } from "../../contracts/paths.js";
import type { ChildUndo } from "../../contracts/undo.js";
import { nonCancellable, type RunContext } from "../context.js";
import { Ended } from "../ended.js";
import type { ChildEnd } from "../host.js";
import { Value } from "../value.js";
import { type PackedSites, packSites } from "./pack.js";
import type { ChildArgs, ChildResult, Outcome, ParentMessage, Work } from "./protocol.js";

export interface ChildPlan {
  /** Unique in the run: the step's path, and for a part of a step, which part. */
  name: string;
  /** The workflow type, which is only a label. */
  type: string;
  work: Work;
  /** The path to show for it. Default: that of the caller. */
  label?: string;
  /** Where the child works. Default: the caller's own site. */
  site?: PackedSites;
  onMessage?(message: ParentMessage): void;
}

/** A path is unique in its run, so the root's id and the path make an id that is unique, and the same on replay. */
export function childId(ctx: RunContext, name: string): string {
  return fitId(`${ctx.execution.rootId}/${name}`);
}

const itemsOf = (work: Work): ChildUndo["items"] =>
  work.type === "items" ? { from: work.range.from, to: work.range.from + work.range.items.length - 1 } : undefined;

/** Runs a child to its end, and takes over its logs, refs, spend and compensations, however it ended. */
export async function runChild(ctx: RunContext, plan: ChildPlan): Promise<ChildResult> {
  const { execution, cancellation } = ctx;
  const { work, label: path = ctx.path } = plan;
  const { host, run } = execution;
  const site = plan.site ?? (await packSites(ctx, [ctx]));
  cancellation.throwIfCancelled();

  const id = childId(ctx, plan.name);
  const child = execution.children.add(id, path || plan.name, cancellation, plan.onMessage);
  child.takeTurn = ctx.takeTurn;
  child.onWait = ctx.onWait;
  if (work.type === "workflow" && ctx.frame !== undefined) execution.continuation.subworkflows.add(id);
  const lineage = [...execution.lineage, host.runId];
  const args: ChildArgs = { $perdure: "task", run, lineage, site, work, hushed: ctx.quietChildren || undefined };
  if (execution.pause.paused) args.paused = true;
  if (execution.pause.held) args.held = true;
  const leave = (left: Pick<ChildUndo, "entries" | "lost">): void => {
    execution.undoable = true;
    const entry = { name: plan.name, type: plan.type, path, items: itemsOf(work), ...left };
    ctx.undo.push(entry);
    execution.underWay.undo.add(entry);
  };
  let end: ChildEnd;
  try {
    end = await host.runChild(args, { id, type: fitId(plan.type), path, cancellation });
    // An undo child that is lost is reported as the compensation that failed.
    if ("missing" in end && child.result === undefined && work.type !== "undo" && (await end.leftUndoable?.()))
      leave({ lost: `its child run "${id}" ${end.missing}` });
  } finally {
    execution.continuation.subworkflows.delete(id);
    execution.children.remove(id);
  }

  const result = "result" in end ? end.result : child.result;
  if (result === undefined) {
    execution.totals.add(child.progress);
    execution.tellRoot({ type: "lost", runId: id });
    cancellation.throwIfCancelled();
    throw new RunError("interrupted", `its child run "${id}" ${"missing" in end ? end.missing : "gave no result"}`);
  }
  execution.totals.addChild(result);
  const { undo, undone = [], findings } = result.outcome;
  if (undo !== undefined) leave({ entries: undo });
  for (const path of undone) execution.follower?.undone.push(path);
  if (findings !== undefined) await execution.planner?.adopt(nonCancellable(ctx), findings);
  return result;
}

/** Returns the child's value, or throws what stopped the child as if it had happened in this workflow. */
export function resultOf(ctx: RunContext, { status, error, value, ended }: Outcome): Value {
  if (status === "cancelled") {
    throw ctx.cancellation.cancelled ? new Cancelled() : new RunError("interrupted", "its child run was cancelled");
  }
  const output = value === undefined ? Value.of(undefined) : new Value(value);
  const result = error === undefined ? output : RunError.from(error);
  if (ended) throw new Ended(result);
  if (RunError.is(result)) throw result;
  return result;
}
