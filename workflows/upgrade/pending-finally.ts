import { childPath } from "../../contracts/paths.js";
import { FINALLY } from "../../definition/workflow.js";
import { type UndoEntry, unpackUndo } from "../compensation.js";
import { nonCancellable, type RunContext, type Site } from "../context.js";
import { CLOSES, type Scope } from "../scope.js";
import { Value } from "../value.js";

/**
 * The `finally` of a workflow that is under way. An upgraded run may fail, or be cancelled, before it has come back into
 * that workflow. So an upgrade hands the `finally` on among the compensations, and the workflow takes it back as it starts.
 */
export class PendingFinally {
  private readonly site: Site;
  private readonly entry: UndoEntry;
  /** The workflow's bindings as they were at the upgrade. */
  private earlier?: Scope;

  constructor(
    private readonly ctx: RunContext,
    hasFinally: boolean,
  ) {
    const scope = ctx.scope.child([CLOSES, Value.of(ctx.path)]);
    this.site = { ...ctx, scope, path: childPath(ctx.path, FINALLY) };
    this.entry = { site: this.site };
    if (hasFinally) ctx.execution.underWay.undo.add(this.entry);
  }

  /** Call this before the workflow's steps, in a run that has been upgraded. */
  async takeBack(): Promise<void> {
    const { follower } = this.ctx.execution;
    const ctx = { ...nonCancellable(this.ctx), path: this.site.path };
    if (!(await follower?.hadUndo(ctx))) return;
    const [taken] = (await follower?.takeUndo(ctx, [ctx.path])) ?? [];
    const [entry] = taken?.entries === undefined ? [] : await unpackUndo(ctx, taken.entries);
    if (entry !== undefined && "site" in entry) this.earlier = entry.site.scope.parent;
  }

  /** Call this as the workflow's steps have stopped. Those that had finished before an upgrade have their outputs again. */
  begin(): void {
    const { scope, execution } = this.ctx;
    execution.underWay.undo.delete(this.entry);
    for (const [key, value] of this.earlier?.own ?? []) if (scope.get(key) === undefined) scope.set(key, value);
  }
}
