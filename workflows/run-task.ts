import { Cancelled, RunError } from "../contracts/errors.js";
import { limits } from "../contracts/limits.js";
import { previewOf } from "../contracts/preview.js";
import type { FanOutStep, LoopStep, Step } from "../contracts/steps.js";
import type { Encoded } from "../contracts/values.js";
import type { Workflow } from "../contracts/workflow.js";
import { portable } from "./calls/stored-values.js";
import { followAddress } from "./children/follow-address.js";
import { unpackSites } from "./children/pack.js";
import type { ChildResult, Outcome, Task, Work } from "./children/protocol.js";
import { runSegment } from "./children/segments.js";
import { compensate, packUndo, unpackUndo } from "./compensation.js";
import { Ended, stopAt } from "./ended.js";
import type { Execution } from "./execution.js";
import { runRange } from "./fan-out/run-range.js";
import { runStepGraph } from "./graphs/run-launched.js";
import type { Place, Site } from "./place.js";
import { projectEnvelope } from "./project-envelope.js";
import { runBody } from "./run-body.js";
import { runStep } from "./run-step.js";
import { stepSequence } from "./run-steps.js";
import { iterationSequence } from "./steps/loop.js";
import { Value } from "./value.js";

async function doWork(work: Work, place: Place): Promise<{ value: Value; next?: number }> {
  switch (work.type) {
    case "workflow":
      return { value: await runBody(await followAddress<Workflow>(place), place) };
    case "step":
      return { value: await runStep(await followAddress<Step>(place), place) };
    case "graph": {
      const { outcome, stop } = await runStepGraph(place, work);
      if (stop !== undefined) throw stop;
      return { value: outcome };
    }
    case "items":
      return { value: await runRange(await followAddress<FanOutStep>(place), place, work.range) };
    case "steps":
      return runSegment(place, stepSequence(await followAddress<Step[]>(place), place), work.from);
    case "iterations":
      return runSegment(place, iterationSequence(await followAddress<LoopStep>(place), place), work.from);
    case "undo":
      await compensate(place, await unpackUndo(place, work.entries));
      return { value: Value.of(undefined) };
  }
}

/** Runs a child to its end. Like a root, it never throws. */
export async function runTask(execution: Execution, { site, work, hushed }: Task): Promise<ChildResult> {
  const place: Place = { ...(unpackSites(site)[0] as Site), execution, cancellation: execution.cancellation, undo: [] };
  const boundBefore = new Map(place.scope.own);
  execution.workflowId = place.workflow;
  if (hushed && execution.reporter !== undefined) execution.reporter.hushed = true;

  let end: { value?: Value; next?: number; error?: RunError; ended?: true } | undefined;
  try {
    end = await doWork(work, place);
  } catch (thrown) {
    const stop = stopAt(place.path, execution.abortedBy ?? thrown);
    const cause = stop instanceof Ended ? stop.result : stop;
    const ended = stop instanceof Ended || undefined;
    if (!Cancelled.is(cause)) end = cause instanceof Value ? { value: cause, ended } : { error: cause, ended };
  }
  await execution.background.drained();
  execution.reporter?.stop();

  const shielded: Place = { ...place, cancellation: execution.lifetime };
  const send = (value: Value): Promise<Encoded> => portable(shielded, value);
  const isSegment = work.type === "steps" || work.type === "iterations";
  const changed = isSegment ? [...place.scope.own].filter(([key, value]) => boundBefore.get(key) !== value) : [];
  const outcome: Outcome = {
    status: end === undefined ? "cancelled" : end.error === undefined ? "succeeded" : "failed",
    progress: execution.progress(),
    error: end?.error?.toFailure(),
    ended: end?.ended,
    next: end?.next,
    compensation: execution.compensation,
  };
  try {
    if (place.undo.length > 0) outcome.undo = await packUndo(shielded, place.undo);
    if (isSegment) outcome.bindings = await Promise.all(changed.map(async ([key, value]) => [key, await send(value)]));
    // A parent joins its shards' results, so those must be arrays and not references.
    outcome.value = end?.value && (work.type === "items" ? end.value.encoded : await send(end.value));
  } catch (thrown) {
    outcome.status = "failed";
    outcome.error ??= (stopAt(place.path, thrown) as RunError).toFailure();
  }

  const { status, value, error } = outcome;
  const output =
    value && (value.bytes > limits.recordOutputBytes && !value.stored ? { wire: previewOf(value), bytes: 0 } : value);
  execution.ending = { status, output, error: error && RunError.from(error), at: execution.host.now() };
  return { ...projectEnvelope(execution, "child"), outcome };
}
