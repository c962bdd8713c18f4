import { digestJson } from "../../contracts/digest-json.js";
import { RunError } from "../../contracts/errors.js";
import { followJournal, isWork, pathsAround } from "../../contracts/follow.js";
import { defined } from "../../contracts/json.js";
import { indexedPath } from "../../contracts/paths.js";
import type { Finding } from "../../contracts/upgrade.js";
import { type Encoded, wireBytes } from "../../contracts/values.js";
import { kindOf, type Step } from "../../definition/kinds/index.js";
import { mutates } from "../../definition/tool.js";
import { SESSION_KEY } from "../agents/sessions.js";
import { runOperation } from "../calls/retrying.js";
import { read, storeIfLarge } from "../calls/stored-values.js";
import type { RunContext, StepContext } from "../context.js";
import { isUnforeseen, type Stop, stopAt } from "../ended.js";
import type { Work } from "../follow/follow-or-run.js";
import { type Scope, STEP_KEY } from "../scope.js";
import { Value } from "../value.js";
import { carriedReason } from "./take-over-gate.js";
import { unknownValue } from "./unknown.js";

/** The key of a binding that the steps after an open gate or a sleep see. */
const LATER = "later";

/** Larger inputs are not shown in a plan. */
const SHOWN_BYTES = 2_000;

function idsIn(step: Step): string[] {
  const inner = kindOf(step)
    .lists(step)
    .flatMap(({ steps = [] }) => steps);
  return inner.flatMap((each) => [each.id, ...idsIn(each)]);
}

/**
 * Finds out what a run would do with a journal, in a workflow whose host dispatches nothing. A step that would have to run
 * gives an unknown value, and the walk goes on, since finished steps may lie beyond it. A step that reads an unknown value
 * gives one too.
 */
export class Planner {
  private readonly findings: Finding[] = [];
  private readonly sought = new Map<string, Work>();
  /** The paths of the waits that are still open, and of all that is around them. */
  private readonly waiting = new Set<string>();
  /** Likewise, of the steps whose outputs are unknown. */
  private readonly unknown = new Set<string>();
  /** The paths of the loops that have not been walked to their ends. */
  private readonly cutShort = new Set<string>();

  constructor(private readonly journal: string) {}

  found(finding: Finding): void {
    this.findings.push(finding);
    if (finding.is === "gate" && finding.fate !== "opens") this.waitsAt(finding.step);
  }

  failed(path: string, stop: Stop): void {
    if (RunError.is(stop)) this.found({ step: path, is: "fails", failure: stop.toFailure() });
  }

  waitsAt(path: string): void {
    for (const each of pathsAround(path)) this.waiting.add(each);
  }

  /** Returns whether the run waits inside the step at `path`. If so, what follows in `scope` is no part of the plan. */
  endsAt(path: string, scope: Scope): boolean {
    if (this.waiting.has(path)) scope.set(LATER, Value.of(true));
    return this.waiting.has(path);
  }

  lookedUp({ path }: RunContext, work: Work): void {
    this.sought.set(path, work);
  }

  /** Whether the journal has anything at `path`, or inside it. */
  async reaches(ctx: RunContext, path: string): Promise<boolean> {
    const { follower } = ctx.execution;
    const sought = { step: path, inputs: null };
    if (follower !== undefined) return (await follower.lookUp(ctx, sought)).reached === true;
    const [found] = await runOperation(ctx, followJournal, { journal: this.journal, steps: [sought] });
    return found?.reached === true;
  }

  /** A loop may be endless, so it is left once the journal has no more of it and an iteration has had an unknown output. */
  async endsLoop(ctx: RunContext, iteration: number): Promise<boolean> {
    const { path } = ctx;
    if (!this.unknown.has(indexedPath(path, iteration - 1))) return false;
    if (await this.reaches(ctx, indexedPath(path, iteration))) return false;
    this.cutShort.add(path);
    return true;
  }

  async plan(step: Step, ctx: StepContext, dispatch: () => Promise<Value>): Promise<Value> {
    const { path, scope, record } = ctx;
    try {
      // What the run had yet to come to is no part of the plan.
      if (scope.get(LATER) === undefined || (await this.reaches(ctx, path))) {
        const output = await dispatch();
        if (!this.cutShort.delete(path)) return output;
        for (const id of idsIn(step)) scope.set(STEP_KEY + id, unknownValue());
      }
    } catch (thrown) {
      if (!isUnforeseen(thrown)) {
        if (!record.fields.reused) this.failed(path, stopAt(path, thrown));
        throw thrown;
      }
      this.foundUnforeseen(step, path);
      // A gate in the middle of a call, as at the cap, would open only once the call is made.
      if ((await carriedReason(ctx)) !== undefined) this.waitsAt(path);
    } finally {
      if (record.fields.reused) this.found({ step: path, is: "kept" });
      this.endsAt(path, scope);
      this.sought.delete(path);
    }
    return this.unknownWithin(step, ctx);
  }

  /** Returns an unknown output for the step, and binds one for each step inside it that has none. */
  unknownWithin(step: Step, { scope, path }: RunContext): Value {
    for (const each of pathsAround(path)) this.unknown.add(each);
    for (const id of [step.id, ...idsIn(step)])
      for (const key of [STEP_KEY + id, SESSION_KEY + id]) if (!scope.get(key)) scope.set(key, unknownValue());
    return unknownValue();
  }

  private foundUnforeseen(step: Step, path: string): void {
    const work = this.sought.get(path);
    if (work === undefined && !isWork(step.kind)) {
      if (step.kind !== "transform") this.found({ step: path, is: "undecided" });
      return;
    }
    const inputs = work?.inputs();
    const harmful = work?.mutates ?? (step.kind === "tool" ? mutates(step.tool) : step.kind === "agent");
    this.found(
      defined({
        step: path,
        is: "run" as const,
        kind: step.kind,
        mutates: harmful || undefined,
        inputs: inputs === undefined || wireBytes(inputs) <= SHOWN_BYTES ? inputs : null,
        identity: step.kind === "agent" && inputs !== undefined ? digestJson(inputs) : undefined,
      }),
    );
  }

  /** Of compensations that are only being tried out, all that matters is whether they could run. */
  pack(ctx: RunContext, isUndo = false): Promise<Encoded> {
    const findings = this.findings.filter(({ is }) => !isUndo || is === "lost compensation");
    return storeIfLarge(
      ctx,
      Value.ofWire(JSON.stringify({ findings, waiting: [...this.waiting], unknown: [...this.unknown] })),
    );
  }

  /** Takes over what a child has found. */
  async adopt(ctx: RunContext, packed: Encoded): Promise<void> {
    const { findings, waiting, unknown } = JSON.parse((await read(ctx, new Value(packed))) as string);
    for (const finding of findings) this.findings.push(finding);
    for (const path of waiting) this.waiting.add(path);
    for (const path of unknown) this.unknown.add(path);
  }
}
