import { Cancelled, RunError } from "../../contracts/errors.js";
import { childPath } from "../../contracts/paths.js";
import type { RaceStep } from "../../definition/kinds/race.js";
import { keepSessions } from "../agents/sessions.js";
import { movedOn } from "../checkpoints/frame.js";
import { compensate, type UndoEntry } from "../compensation.js";
import { inside, nonCancellable, type StepContext } from "../context.js";
import { Ended, type Stop, stopAt } from "../ended.js";
import type { Host } from "../host.js";
import { WAITS_AGAIN } from "../journal.js";
import { runSteps } from "../run-steps.js";
import type { Scope } from "../scope.js";
import { Value } from "../value.js";

/** What the journal keeps of a race: the branch that ended first, under how it ended. */
type Verdict = { winner?: string; failed?: string };

const verdictKey = ({ path }: StepContext): string => `${path}/#winner`;

/** Returns how the race was decided in the run that this one retries, if that still stands. */
async function earlierVerdict(step: RaceStep, ctx: StepContext): Promise<Verdict> {
  const { journal, run } = ctx.execution;
  if (!journal.canReuse(ctx)) return {};
  // Branches that a checkpoint found under way must be reached even if they are cancelled, so that they close.
  const { entry } = await journal.lookUp({ ...nonCancellable(ctx), path: verdictKey(ctx) }, null);
  const verdict = (entry?.output.wire ?? {}) as Verdict;
  const forksIn = (id: string): boolean =>
    run.options.retryOf?.from?.startsWith(`${childPath(ctx.path, id)}/`) === true;
  const stands =
    step.branches.some(({ id }) => id === verdict.winner) &&
    !step.branches.some(({ id }) => id !== verdict.winner && forksIn(id));
  return stands ? verdict : { failed: verdict.failed };
}

function turnsOn(host: Host): () => Promise<void> {
  let last = Promise.resolve();
  return () => {
    last = last.then(() => host.settled());
    return last;
  };
}

const isFailure = (result: Value | Stop): boolean => RunError.is(result instanceof Ended ? result.result : result);

/**
 * Runs the branches until one ends, cancels the others, and undoes what those have finished. Each branch therefore has its
 * own list of compensations, which joins the run's only if the branch is not beaten.
 *
 * A retry runs the earlier winner alone. Reusing its steps takes time too, in which another branch could win, and do its
 * work beside the winner's.
 */
export async function runRace(step: RaceStep, ctx: StepContext): Promise<Value> {
  const { execution, frame } = ctx;
  const ids = step.branches.map(({ id }) => id);
  const kept = frame?.recall<{ ids: string[] }>();
  if (kept !== undefined && String(kept.ids) !== String(ids)) throw movedOn(`${ctx.path}/{${kept.ids}}`);
  const earlier = await earlierVerdict(step, ctx);
  const outerOf = (id: string): Scope =>
    id === earlier.failed ? ctx.scope.child([WAITS_AGAIN, Value.of(true)]) : ctx.scope;
  const scopes = kept?.scopes ?? ids.map((id) => outerOf(id).child());
  const undos = kept?.undos ?? ids.map((): UndoEntry[] => []);
  frame?.keep({ ids, scopes, undos });

  const takeTurn = ctx.takeTurn ?? turnsOn(execution.host);
  let first: { index: number; id: string; result: Value | Stop } | undefined;
  await ctx.cancellation.within((cancellation) =>
    Promise.all(
      step.branches.map(async ({ id, steps }, index) => {
        const path = childPath(ctx.path, id);
        const own = { path, scope: scopes[index], undo: undos[index], cancellation, takeTurn, frame: frame?.fork(id) };
        if (earlier.winner !== undefined && id !== earlier.winner) {
          frame?.leave(id);
          if (kept === undefined) for (const each of steps) execution.records.skip(childPath(path, each.id), each.kind);
          return;
        }
        const result = await runSteps(steps, inside(ctx, ["branches", index, "steps"], own)).catch((thrown) =>
          stopAt(ctx.path, thrown),
        );
        if (first !== undefined || Cancelled.is(result)) return;
        first = { index, id, result };
        cancellation.cancel();
        if (earlier.winner !== undefined) return;
        const verdict: Verdict = isFailure(result) ? { failed: id } : { winner: id };
        execution.journal.note(ctx, { step: verdictKey(ctx), inputs: null, output: Value.of(verdict).encoded });
      }),
    ),
  );

  for (const scope of scopes) keepSessions(scope, ctx);
  if (first === undefined) {
    for (const entry of undos.flat()) ctx.undo.push(entry);
    throw new Cancelled();
  }
  const { index, id, result } = first;
  const standing = undos[index] as UndoEntry[];
  if (standing.length > 0 && !isFailure(result))
    ctx.undo.push({ strikes: verdictKey(ctx), path: childPath(ctx.path, id), unlessFailed: true });
  for (const entry of standing) ctx.undo.push(entry);
  await compensate(ctx, undos.toSpliced(index, 1).flat());

  if (!isFailure(result)) for (const [key, value] of (scopes[index] as Scope).own) ctx.scope.set(key, value);
  if (!(result instanceof Value)) throw result;
  return Value.record({ winner: id, output: result });
}
