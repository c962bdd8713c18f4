import type { ChildUndo } from "../../../contracts/undo.js";
import { read } from "../../calls/stored-values.js";
import type { StepContext } from "../../context.js";
import { Value } from "../../value.js";

/**
 * What the workflows that an agent has called have left to undo.
 *
 * A retry walks a subworkflow step again, and so finds its compensations again. But it reuses an agent step whole. So the
 * journal keeps these in an entry beside the step's own. A retry that reuses the step takes them over. Running any of
 * them strikes that entry out, and the step, whose reply tells of work that has been undone, is then not reused.
 */
export class DelegatedUndo {
  private readonly entries: ChildUndo[] = [];
  private readonly key: string;

  /** `selected` says that a selector gave the workflows. */
  constructor(
    private readonly ctx: StepContext,
    private readonly selected: boolean,
  ) {
    this.key = `${ctx.path}#undo`;
  }

  /** Another run may undo what is left. And a workflow that a selector has made may hold bindings that are in no key. */
  get allowsCaching(): boolean {
    return this.entries.length === 0 && !this.selected;
  }

  add(entries: readonly ChildUndo[]): void {
    const marked = entries.map((entry) => Object.assign(entry, { voids: this.key }));
    for (const entry of marked) this.ctx.execution.underWay.undo.add(entry);
    this.entries.push(...marked);
    this.ctx.undo.push(...marked);
    this.ctx.execution.undoable ||= marked.length > 0;
  }

  /** Call this once the step has succeeded. */
  note(): void {
    const { ctx, key, entries } = this;
    // As text, since loading a value would also load every stored value that it refers to.
    ctx.execution.journal.note(ctx, { step: key, inputs: null, output: Value.ofWire(JSON.stringify(entries)).encoded });
  }

  /** Takes over what the earlier run has noted. Returns false if any of that has been undone, or is to run again. */
  async adopt(): Promise<boolean> {
    const { ctx, key } = this;
    if (ctx.execution.run.options.retryOf?.from?.startsWith(`${ctx.path}/`)) return false;
    const { entry } = await ctx.execution.journal.lookUp({ ...ctx, path: key }, null);
    if (entry !== undefined) this.add(JSON.parse((await read(ctx, new Value(entry.output))) as string));
    return entry !== undefined;
  }
}
