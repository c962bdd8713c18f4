import { type Failure, RunError } from "../contracts/errors.js";
import { limits } from "../contracts/limits.js";
import { childPath } from "../contracts/paths.js";
import type { Step } from "../definition/kinds/index.js";
import { keepSessions } from "./agents/sessions.js";
import { tooDeep } from "./agents/tools/recursion.js";
import { inside, type RunContext, type StepContext } from "./context.js";
import { Ended, isCatchable, type Stop, stopAt } from "./ended.js";
import { KEY_SEED, STEP_KEY } from "./scope.js";
import { Value } from "./value.js";

/** What a step's frame keeps while its `catch` runs. Its one scope is the handler's. */
interface Catching {
  caught?: Failure;
}

/**
 * Runs one step, with all that applies to every kind: it opens the step's record, runs the step, binds its output,
 * registers its compensation, and runs its `catch` if it fails. `container` has the step's address, and the path of the
 * list that the step is in. `visit` counts from 1, and is higher when a manifest's route comes back to a step.
 */
export async function runStep(step: Step, container: RunContext, visit = 1): Promise<Value> {
  const { execution, scope } = container;
  const { records, journal, observers, follower } = execution;
  const path = childPath(container.path, visit === 1 ? step.id : `${step.id}~${visit}`);
  const key = `${step.kind} ${path}`;
  let frame = container.frame?.enter(key);
  // A step that a checkpoint found under way has begun already. If it is cancelled, what it waits for says so.
  if (!frame?.resumed) {
    const pause = execution.pacer.countStep();
    if (pause !== undefined) await pause;
    // A step that an upgraded run had come to is reached again even in a pause, which then stops only its calls.
    if (execution.pause.on && !follower?.mayHave(path)) {
      // The list rests, which drops the step's frame.
      await execution.pause.rest(container);
      frame = container.frame?.enter(key);
    }
    container.cancellation.throwIfCancelled();
  }

  const reopened = frame?.resumed ? records.reopen(path) : undefined;
  const ctx: StepContext = { ...container, path, frame, record: reopened ?? records.open(path, step.kind) };
  // A step with a compensation bypasses the cache, which could otherwise return a result that another run has undone.
  if (step.compensate !== undefined) ctx.cacheScope = null;
  execution.undoable ||= step.compensate !== undefined;
  let output: Value;
  let hadUndo = false;
  try {
    if (follower !== undefined && step.compensate !== undefined) hadUndo = await follower.hadUndo(ctx);
    if (ctx.depth > limits.stepDepth) throw tooDeep(ctx);
    // For `perdure retry --from`: from that step on, nothing is reused.
    journal.trackFork(ctx, "start");
    for (const observer of observers) if (observer.stepStarted && !reopened) await observer.stepStarted(ctx);
    const caught = frame?.recall<Catching>()?.caught;
    if (caught !== undefined) throw RunError.from(caught);
    output = await execution.dispatch(step, ctx);
    bind(step, ctx, output, hadUndo);
  } catch (thrown) {
    // An `end` step inside this one has ended the workflow well, so this step counts as done, and can be undone.
    if (thrown instanceof Ended && thrown.result instanceof Value) bind(step, ctx, thrown.result, hadUndo);
    output = await recover(step, ctx, stopAt(path, thrown));
    scope.set(STEP_KEY + step.id, output);
  }
  journal.trackFork(ctx, "end");
  records.close(ctx.record, output);
  for (const observer of observers) if (observer.stepSucceeded) await observer.stepSucceeded(ctx, output);
  return output;
}

function bind(step: Step, ctx: StepContext, output: Value, hadUndo: boolean): void {
  const { execution, record } = ctx;
  ctx.scope.set(STEP_KEY + step.id, output);
  if (step.compensate === undefined || (hadUndo && !record.fields.repeated)) return;
  let scope = ctx.scope.snapshot();
  // The step has been done twice, and each is undone under a key of its own.
  if (hadUndo) scope = scope.child([KEY_SEED, Value.of(execution.follower?.newKeySeed)]);
  const entry = { site: { ...ctx, scope } };
  ctx.undo.push(entry);
  execution.underWay.undo.add(entry);
}

/** Returns the output of the step's `catch`, or else closes its record and throws. */
async function recover(step: Step, ctx: StepContext, stop: Stop): Promise<Value> {
  const { record, execution } = ctx;
  const handler = step.catch;
  if (handler !== undefined && isCatchable(stop) && (handler.codes?.includes(stop.code) ?? true)) {
    record.error = { code: stop.code, message: stop.reason };
    const kept = ctx.frame?.recall<Catching>();
    const scope =
      (kept?.caught && kept.scopes?.[0]) ?? ctx.scope.child(["error", Value.of({ ...record.error, step: stop.step })]);
    ctx.frame?.keep<Catching>({ caught: stop.toFailure(), scopes: [scope], unfitForRetry: true });
    // A `catch` has `steps` as a group does, and runs as one.
    const group: Step = { kind: "group", id: step.id, steps: handler.steps };
    try {
      const output = await execution.dispatch(group, {
        ...inside(ctx, ["catch"], { scope, depth: ctx.depth }),
        record,
      });
      if (execution.planner?.endsAt(ctx.path, ctx.scope) || !handler.rethrow) {
        record.fields.status_detail = "caught";
        return output;
      }
    } catch (thrown) {
      const second = stopAt(ctx.path, thrown);
      // An alert that cannot be sent must not hide what it was about.
      if (handler.rethrow && isCatchable(second))
        execution.log("error", `the catch has failed: ${second.message}`, second.step);
      else stop = second;
    } finally {
      keepSessions(scope, ctx);
    }
  }
  execution.records.close(record, stop);
  throw stop;
}
