// In a run that follows nothing, no function here makes its step wait. The steps of parallel branches take turns at each
// wait, so one more would change the order of the commands in a history.
import { RunError } from "../../contracts/errors.js";
import { type Aspect, aspectOf, lackingAspect } from "../../contracts/follow.js";
import type { Json } from "../../contracts/json.js";
import { isAccepted } from "../../contracts/upgrade.js";
import type { RunContext, StepContext } from "../context.js";
import { askApproval, rejection } from "../gates/ask-approval.js";
import { Value } from "../value.js";
import type { Follower } from "./follower.js";
import { noteStop, repeatStop } from "./stops.js";

/** A step, or an agent's call, whose outcome the world decides. */
export interface Work {
  kind: string;
  /** Returns all that decides the outcome, in wire form. */
  inputs(): Json;
  /** Returns the inputs as an earlier release put them, if that differs. */
  former?(inputs: Json): Json | undefined;
  /** Doing it twice may do harm. */
  mutates?: boolean;
  /** Is waited for before a recorded output is returned. */
  onReuse?(): Promise<unknown>;
}

/** A paused run's gates stay open and its sleeps go on, so an upgraded one must reach those again. */
const WAITS: readonly string[] = ["approval", "suspend", "sleep"];

/** A plan cannot foresee all that follows from a new step's output, so what it has not cleared is asked about. */
async function confirmRepeat(ctx: StepContext, changed: string): Promise<void> {
  const prompt = `${changed}. Approve to run it again; reject to fail the step.`;
  const decision = await askApproval(ctx, { prompt, reason: "would_repeat" });
  if (!decision.approved) throw new RunError("would_repeat", `${changed}. ${rejection(decision).reason}`);
}

async function follow(
  ctx: StepContext,
  follower: Follower,
  work: Work,
  run: (keySeed?: string) => Promise<Value>,
): Promise<Value> {
  const { execution, path, record } = ctx;
  const inputs = work.inputs();
  const former = work.former?.(inputs);
  const sought = { step: path, inputs, ...(former !== undefined && { former }) };
  const { entry, other, keySeed } = await follower.lookUp(ctx, sought, work.kind);
  const { upgrade } = follower;
  // Time that has been waited for has passed, whatever the code now says.
  const hasSlept = upgrade !== undefined && work.kind === "sleep" && other === "succeeded";
  if (entry !== undefined || hasSlept) record.fields.reused = true;
  if (hasSlept) return Value.of(undefined);
  if (entry?.stopped) return repeatStop(ctx, entry.output);
  if (entry !== undefined) {
    // An upgraded run has kept its totals.
    if (upgrade === undefined) execution.totals.addLogsAndArtifacts(path, entry);
    await work.onReuse?.();
    return new Value(entry.output);
  }

  await (WAITS.includes(work.kind) ? execution.pause.released(ctx) : execution.pause.wait(ctx));
  if (other === "succeeded" && upgrade !== undefined) execution.records.repeat(record);
  if (work.mutates && upgrade !== undefined && execution.planner === undefined && !isAccepted(upgrade.accepted, path)) {
    const finished = "This step had finished before the run was upgraded";
    const movedFrom = await follower.takeOver<string>({ ...ctx, path: "" }, lackingAspect(inputs));
    if (other === "succeeded") await confirmRepeat(ctx, `${finished}, and now has another input`);
    else if (movedFrom !== undefined) await confirmRepeat(ctx, `${finished}, as '${movedFrom}'`);
  }
  return run(other === undefined ? keySeed : follower.newKeySeed);
}

/** Returns `running` itself, and notes how it has stopped if it throws. */
function notingStop(ctx: RunContext, inputs: () => Json, running: Promise<Value>): Promise<Value> {
  running.catch((thrown) => noteStop(ctx, inputs, thrown));
  return running;
}

/** Repeats the outcome that the followed journal has for these inputs, or else calls `run`, and notes it if that throws. */
export function followOrRun(ctx: StepContext, work: Work, run: (keySeed?: string) => Promise<Value>): Promise<Value> {
  const { follower, planner, pause } = ctx.execution;
  const runAndNote = (keySeed?: string): Promise<Value> => notingStop(ctx, work.inputs, run(keySeed));
  planner?.lookedUp(ctx, work);
  if (follower !== undefined) return follow(ctx, follower, work, runAndNote);
  return pause.held ? pause.released(ctx).then(() => runAndNote()) : runAndNote();
}

/**
 * For a step whose parts run side by side. Which of them had begun when it failed was a matter of timing, so a follower
 * repeats its failure as a whole. One that has succeeded is walked again.
 */
export function followIfStopped(ctx: StepContext, kind: string, run: () => Promise<Value>): Promise<Value> {
  const runAndNote = (): Promise<Value> => notingStop(ctx, () => null, run());
  const { follower } = ctx.execution;
  if (follower === undefined) return runAndNote();
  return follower.lookUp(ctx, { step: ctx.path, inputs: null }, kind).then(({ entry }) => {
    if (!entry?.stopped) return runAndNote();
    ctx.record.fields.reused = true;
    return repeatStop(ctx, entry.output);
  });
}

/** Returns what the followed run noted of a step that was under way. Call it only in a run that follows one. */
export async function recalled(ctx: RunContext, aspect: Aspect, inputs: Json): Promise<Value | undefined> {
  const found = await ctx.execution.follower?.lookUp(ctx, { step: aspectOf(ctx.path, aspect), inputs });
  return found?.entry && new Value(found.entry.output);
}

/** Notes something for {@link recalled} to find. */
export function remember(ctx: RunContext, aspect: Aspect, inputs: Json, { encoded }: Value): void {
  ctx.execution.journal.noteForFollowers(ctx, { step: aspectOf(ctx.path, aspect), inputs, output: encoded });
}
