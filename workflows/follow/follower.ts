import {
  type Aspect,
  aspectOf,
  type Followed,
  type Following,
  followJournal,
  mayReach,
  readInheritedUndo,
} from "../../contracts/follow.js";
import type { Sought } from "../../contracts/journal.js";
import type { Json } from "../../contracts/json.js";
import { digest } from "../../contracts/text.js";
import type { ChildUndo } from "../../contracts/undo.js";
import { wireBytes } from "../../contracts/values.js";
import { runOperation } from "../calls/retrying.js";
import { nonCancellable, type RunContext } from "../context.js";
import { Coalescer } from "../execution/coalescer.js";
import type { Execution } from "../execution/execution.js";

/** A workflow's access to [the journal that its run follows](../../contracts/follow.ts). */
export class Follower {
  /** The paths under which this workflow, or a child that has closed, has run the compensations that the run inherited. */
  readonly undone: string[] = [];
  private readonly lookups: Coalescer<Sought, Followed[]>;
  private readonly reach?: ReadonlyMap<string, number>;
  private readonly takenOver = new Set<string>();

  constructor(
    private readonly execution: Execution,
    private readonly following: Following,
  ) {
    const { journal, reach } = following;
    this.reach = reach && new Map(reach);
    this.lookups = new Coalescer(execution, (ctx, steps) =>
      runOperation(ctx, followJournal, { journal, steps }, { bytes: wireBytes(steps) }),
    );
  }

  get upgrade(): Following["upgrade"] {
    return this.following.upgrade;
  }

  /** For the keys of a finished call that is made again. Under its old key, a service would take it for a repeat. */
  get newKeySeed(): string {
    return digest(`${this.execution.run.keySeed}\n${this.upgrade?.number}`);
  }

  mayHave(key: string): boolean {
    return this.reach === undefined || mayReach(this.reach, key);
  }

  /** It ignores a cancellation, since a step that a checkpoint found under way must be reached, so that it closes. */
  async lookUp(ctx: RunContext, sought: Sought, kind?: string): Promise<Followed> {
    if (!this.mayHave(sought.step)) return {};
    const { host } = this.execution;
    if (host.follow !== undefined) return host.follow(ctx, sought, kind);
    const { index, sent } = this.lookups.add(ctx, sought);
    return (await sent)[index] ?? {};
  }

  /** Returns what an upgrade found under way at `ctx.path`, to the first that asks. */
  async takeOver<T>(
    ctx: RunContext,
    aspect: Aspect,
    { inputs = null, fits }: { inputs?: Json; fits?(found: T): boolean } = {},
  ): Promise<T | undefined> {
    const step = aspectOf(ctx.path, aspect);
    if (this.upgrade === undefined || this.takenOver.has(step)) return undefined;
    const { entry } = await this.lookUp(ctx, { step, inputs });
    if (entry === undefined || fits?.(entry.output.wire as T) === false) return undefined;
    this.takenOver.add(step);
    return entry.output.wire as T;
  }

  /** Whether the step had left a compensation before the upgrade, and so must not leave a second. */
  async hadUndo(ctx: RunContext): Promise<boolean> {
    if (this.upgrade === undefined) return false;
    return (await this.lookUp(ctx, { step: aspectOf(ctx.path, "compensable"), inputs: null })).entry !== undefined;
  }

  /** Returns the inherited compensations under these paths, for the caller to run. Each is returned once. */
  async takeUndo(ctx: RunContext, paths: readonly string[]): Promise<ChildUndo[]> {
    const under = paths.filter((path) => path === "" || this.mayHave(path));
    if (!this.upgrade?.hasUndo || under.length === 0) return [];
    const request = { journal: this.following.journal, under, except: [...this.undone] };
    const entries = await runOperation(nonCancellable(ctx), readInheritedUndo, request);
    if (entries.length > 0) this.undone.push(...under);
    return entries;
  }
}
