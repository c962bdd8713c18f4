import { Cancelled, RunError } from "../../contracts/errors.js";
import { childPath } from "../../contracts/paths.js";
import type { RaceStep } from "../../definition/kinds/race.js";
import { keepSessions } from "../agents/sessions.js";
import { movedOn } from "../checkpoints/frame.js";
import { compensate, type UndoEntry } from "../compensation.js";
import { inside, nonCancellable, type StepContext } from "../context.js";
import { Ended, isUnforeseen, type Stop, stopAt } from "../ended.js";
import type { Host } from "../host.js";
import { WAITS_AGAIN } from "../journal.js";
import { runSteps } from "../run-steps.js";
import type { Scope } from "../scope.js";
import { Value } from "../value.js";

/** What a race's frame keeps, beside each branch's scope and compensations. */
interface Kept {
  ids: string[];
  /** The run in which all the branches have started. A retry from the same checkpoint is another. */
  racingIn?: string;
}

const verdictKey = ({ path }: StepContext): string => `${path}/#winner`;

/** Tells the journal which branch has won, or that none has. */
function noteVerdict(ctx: StepContext, winner?: string): void {
  const output = Value.of(winner === undefined ? {} : { winner }).encoded;
  ctx.execution.journal.note(ctx, { step: verdictKey(ctx), inputs: null, output });
}

/** Returns the branch that won in the run that this one retries, if that still stands. */
async function earlierWinner(ids: string[], ctx: StepContext): Promise<string | undefined> {
  // Branches that a checkpoint found under way must be reached even if they are cancelled, so that they close.
  const { entry } = await ctx.execution.journal.lookUp({ ...nonCancellable(ctx), path: verdictKey(ctx) }, null);
  const { winner } = (entry?.output.wire ?? {}) as { winner?: string };
  const from = ctx.execution.run.options.retryOf?.from;
  const forksInLoser = ids.some((id) => id !== winner && from?.startsWith(`${childPath(ctx.path, id)}/`));
  return forksInLoser ? undefined : ids.find((id) => id === winner);
}

function turnsOn(host: Host): () => Promise<void> {
  let last = Promise.resolve();
  return () => {
    last = last.then(() => host.settled());
    return last;
  };
}

function walkBranch(
  { branches }: RaceStep,
  ctx: StepContext,
  index: number,
  scope = ctx.scope.child(),
): Promise<Value> {
  const { id, steps } = branches[index] as RaceStep["branches"][number];
  const own = { path: childPath(ctx.path, id), scope, frame: ctx.frame?.fork(id) };
  return runSteps(steps, inside(ctx, ["branches", id, "steps"], own));
}

const isFailure = (result: Value | Stop): boolean => RunError.is(result instanceof Ended ? result.result : result);

/**
 * Runs the branches until one ends, cancels the others, and undoes what those have finished. Each branch therefore has its
 * own list of compensations, which joins the run's only if the branch is not beaten.
 *
 * A retry starts the earlier winner alone. Reusing its steps takes time too, in which another branch could win, and do its
 * work beside the winner's. The others join it if it has to wait anew, since they may be its deadline or its reminders.
 */
export async function runRace(step: RaceStep, ctx: StepContext): Promise<Value> {
  const { execution, frame } = ctx;
  const { journal, records, run, planner } = execution;
  const ids = step.branches.map(({ id }) => id);
  const kept = frame?.recall<Kept>();
  if (kept !== undefined && String(kept.ids) !== String(ids)) throw movedOn(`${ctx.path}/{${kept.ids}}`);
  const isRetry = journal.isRetrying(ctx);
  const mayBeDecided = journal.follows || (isRetry && kept?.racingIn !== run.id);
  let alone = mayBeDecided ? await earlierWinner(ids, ctx) : undefined;
  // A plan cannot tell which branch would win, so it walks each to its end.
  if (planner !== undefined && alone === undefined) {
    const walks = step.branches.map((_, index) => walkBranch(step, ctx, index, kept?.scopes?.[index]));
    const stops = await Promise.all(walks.map((walk) => walk.catch((thrown) => stopAt(ctx.path, thrown))));
    const failure = stops.find((stop) => RunError.is(stop) && !isUnforeseen(stop));
    // In a race that is under way the walks stop at their waits, so a failure would come at once, and decide it.
    if (failure !== undefined && journal.follows && (await planner.reaches(ctx, ctx.path))) throw failure;
    return planner.unknownWithin(step, ctx);
  }
  const outerOf = (id: string): Scope =>
    isRetry && id !== alone ? ctx.scope.child([WAITS_AGAIN, Value.of(true)]) : ctx.scope;
  const scopes = kept?.scopes ?? ids.map((id) => outerOf(id).child());
  const undos = kept?.undos ?? ids.map((): UndoEntry[] => []);
  frame?.keep<Kept>({ ids, scopes, undos });

  const takeTurn = ctx.takeTurn ?? turnsOn(execution.host);
  let first: { index: number; id: string; result: Value | Stop } | undefined;
  await ctx.cancellation.within(async (cancellation) => {
    const running: Promise<void>[] = [];
    const runBranch = async (index: number, onWait = ctx.onWait): Promise<void> => {
      const { id, steps } = step.branches[index] as RaceStep["branches"][number];
      const own = { path: childPath(ctx.path, id), scope: scopes[index], undo: undos[index], frame: frame?.fork(id) };
      const here = inside(ctx, ["branches", id, "steps"], { ...own, cancellation, takeTurn, onWait });
      const result = await runSteps(steps, here).catch((thrown) => stopAt(ctx.path, thrown));
      const { host } = execution;
      if (host.beforeCut !== undefined && !Cancelled.is(result))
        await host.beforeCut(ctx, { branch: id, thrown: isFailure(result) ? result : undefined });
      if (first !== undefined || Cancelled.is(result)) return;
      first = { index, id, result };
      cancellation.cancel();
      if (alone === undefined) noteVerdict(ctx, isFailure(result) ? undefined : id);
    };
    const startOthers = (): void => {
      const others = [...ids.keys()].filter((index) => ids[index] !== alone);
      alone = undefined;
      frame?.keep<Kept>({ ids, scopes, undos, racingIn: run.id });
      for (const index of others) running.push(runBranch(index));
    };
    const onWait = (): void => {
      ctx.onWait?.();
      if (alone === undefined || cancellation.cancelled || !isRetry || planner !== undefined) return;
      noteVerdict(ctx);
      startOthers();
    };
    if (alone === undefined) startOthers();
    else running.push(runBranch(ids.indexOf(alone), onWait));
    // The list may grow meanwhile.
    for (const branch of running) await branch;
  });

  if (alone !== undefined && kept === undefined) {
    for (const { id, steps } of step.branches.filter(({ id }) => id !== alone))
      for (const each of steps) records.skip(childPath(childPath(ctx.path, id), each.id), each.kind);
  }
  for (const id of ids) if (id !== alone) planner?.found({ step: childPath(ctx.path, id), is: "kept" });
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
  const losers = ids.toSpliced(index, 1).map((loser) => childPath(ctx.path, loser));
  await compensate(ctx, undos.toSpliced(index, 1).flat(), losers);

  if (!isFailure(result)) for (const [key, value] of (scopes[index] as Scope).own) ctx.scope.set(key, value);
  if (!(result instanceof Value)) throw result;
  return Value.record({ winner: id, output: result });
}
