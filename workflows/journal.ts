import { NOTES_FOR_FOLLOWERS } from "../contracts/follow.js";
import {
  type JournalNote,
  type Lookup,
  readJournal,
  readPosition,
  type Sought,
  writeJournal,
} from "../contracts/journal.js";
import type { Json } from "../contracts/json.js";
import { wireBytes } from "../contracts/values.js";
import { runOperation } from "./calls/retrying.js";
import type { PackedPosition } from "./checkpoints/position.js";
import type { RunContext } from "./context.js";
import { Coalescer } from "./execution/coalescer.js";
import type { Execution } from "./execution/execution.js";
import { Value } from "./value.js";

/**
 * The key of a binding that says "do not reuse". A retry with `from` binds it at that step. As a binding, it is visible
 * to exactly the steps that could read that step's output.
 */
export const FORKED = "forked";

/**
 * The key of a binding in the branches of a race that a retry runs again. Sleeps are not reused there, or a deadline that has
 * passed once would fail every retry at once, and a loop would send all its reminders together.
 */
export const WAITS_AGAIN = "waits again";

/**
 * A workflow's access to the journal, from which a retry reuses steps. Tool calls are in history already. `note` writes
 * the other steps' outputs there, and in a retry `lookUp` finds what the earlier run has recorded.
 */
export class JournalClient {
  private readonly notes: Coalescer<JournalNote, unknown>;
  private readonly lookups: Coalescer<Sought, Lookup[]>;

  constructor(private readonly execution: Execution) {
    this.notes = new Coalescer(execution, (ctx, notes) =>
      runOperation(ctx, writeJournal, notes, { dispatch: "local" }).catch((error) =>
        execution.log("warn", `a retry of this run would run the step again: ${error.message}`, ctx.path),
      ),
    );
    this.lookups = new Coalescer(execution, (ctx, steps) => {
      const journal = execution.run.options.retryOf?.journal as string;
      return runOperation(ctx, readJournal, { journal, steps }, { bytes: wireBytes(steps) });
    });
  }

  note(ctx: RunContext, note: JournalNote): void {
    if (this.execution.planner !== undefined) return;
    const { index, sent } = this.notes.add(ctx, note);
    if (index === 0) this.execution.background.add(sent);
  }

  /** Whether this run repeats all that its journal has, the times that selectors read included. A retry does not. */
  get follows(): boolean {
    return this.execution.follower !== undefined;
  }

  /** Notes what a retry has no use for. */
  noteForFollowers(ctx: RunContext, note: JournalNote): void {
    const { host } = this.execution;
    if (host.keepsHistory && host.patched(NOTES_FOR_FOLLOWERS)) this.note(ctx, note);
  }

  /** Whether this is a retry, and a step at `ctx` may be reused. */
  isRetrying(ctx: RunContext): boolean {
    return this.execution.run.options.retryOf !== undefined && ctx.scope.get(FORKED) === undefined;
  }

  /** Whether {@link lookUp} may find something at `ctx`. */
  canReuse(ctx: RunContext): boolean {
    return this.follows || this.isRetrying(ctx);
  }

  /** Looks in the journal that the run follows, and then in that of the run which it retries. */
  lookUp(ctx: RunContext, inputs: Json): Promise<Lookup> {
    const { follower } = this.execution;
    if (follower === undefined) return this.lookUpRetried(ctx, inputs);
    return follower
      .lookUp(ctx, { step: ctx.path, inputs })
      .then(({ entry }) => (entry ? { entry } : this.isRetrying(ctx) ? this.lookUpRetried(ctx, inputs) : {}));
  }

  async lookUpRetried(ctx: RunContext, inputs: Json, former?: Json): Promise<Lookup> {
    const { index, sent } = this.lookups.add(ctx, { step: ctx.path, inputs, ...(former !== undefined && { former }) });
    const found = (await sent)[index] ?? {};
    ctx.cancellation.throwIfCancelled();
    return found;
  }

  /** Returns the position from which this retry starts. A fork that the earlier run made there has no bearing on it. */
  async position(ctx: RunContext, journal: string): Promise<PackedPosition> {
    const position = (await runOperation(ctx, readPosition, journal)) as PackedPosition;
    const scopes = position.sites.scopes.map(({ parent, own }) => ({
      parent,
      own: own.filter(([key]) => key !== FORKED),
    }));
    return { ...position, sites: { ...position.sites, scopes } };
  }

  /** Binds {@link FORKED} when the step that the retry forks from starts, and again when each step around it ends. */
  trackFork({ path, scope }: RunContext, moment: "start" | "end"): void {
    const from = this.execution.run.options.retryOf?.from;
    if (from === undefined || !from.startsWith(path)) return;
    if (moment === "start" ? from === path : /^[/[]/.test(from.slice(path.length))) scope.set(FORKED, Value.of(true));
  }
}
