import { type Compaction, type Overflow, SUMMARY_CUT_OFF } from "../../contracts/agents/compaction.js";
import {
  callModel,
  type Deferred,
  type Feature,
  type Generated,
  type Interrupted,
  type ModelFault,
  type ModelRequest,
  type ModelResult,
} from "../../contracts/agents/model-call.js";
import { Cancelled } from "../../contracts/errors.js";
import type { Json } from "../../contracts/json.js";
import type { AttemptResult } from "../../contracts/operations.js";
import { wireBytes } from "../../contracts/values.js";
import { retrying } from "../calls/retrying.js";
import type { Agent } from "./turn.js";

const DEFAULT_TIMEOUT_MS = 600_000;

/** A wait for the budget grows by half each time, so that a long one leaves little history. */
const DEFERRAL_MS = { first: 500, longest: 300_000 };

/** Each overflow takes two fifths off the next request, so this many come from a million tokens to a few thousand. */
const MOST_OVERFLOWS = 12;

export type Generation = Omit<
  ModelRequest,
  "adapter" | "step" | "run" | "attempt" | "without" | "timeoutMs" | "reservation"
>;

/** What a turn has learnt of an adapter from the requests that its provider has refused. */
export interface Refusals {
  without: Feature[];
  overflows: Overflow[];
}

/** By adapter. */
export type Refused = Map<string, Refusals>;

type Outcome = Exclude<ModelResult, Deferred | Interrupted>;

/** Makes one attempt, and counts its cost however it ends. */
async function attempt(agent: Agent, given: ModelRequest): Promise<AttemptResult<Outcome | Deferred>> {
  const { ctx, step, meter } = agent;
  const { execution, path, cancellation } = ctx;
  cancellation.throwIfCancelled();
  const id = meter.newId();
  const request = { ...given, reservation: meter.budget && { ...meter.budget, id } };
  const { adapter: type, timeoutMs } = request;
  const bytes = wireBytes(request as unknown as Json);
  const reply = await execution.host
    .call(callModel, request, { type, path, cancellation, timeoutMs, bytes, taskQueue: step.taskQueue })
    .catch(async (error) => {
      if (Cancelled.is(error)) await meter.forfeit(id);
      throw error;
    });
  const outcome = "result" in reply ? reply.result : "fault" in reply ? reply.fault : {};
  if ("deferred" in outcome || "overfull" in outcome) return reply as AttemptResult<Outcome | Deferred>;
  const { spend, unpriced, transcript } = outcome as Partial<Generated>;
  if (spend === undefined) await meter.forfeit(id);
  else meter.count(spend);
  if (unpriced) meter.unpriced(request.adapter);
  if (transcript !== undefined && request.summarize === undefined) agent.reached = { state: transcript };
  // If the step has not been cancelled, it was the worker that stopped, and the call is made again.
  return "interrupted" in outcome ? { lost: true } : (reply as AttemptResult<Outcome>);
}

async function attemptWhenAffordable(agent: Agent, request: ModelRequest): Promise<AttemptResult<Outcome>> {
  const { execution, path, cancellation } = agent.ctx;
  for (let waitMs = DEFERRAL_MS.first; ; waitMs = Math.min(waitMs * 1.5, DEFERRAL_MS.longest)) {
    const reply = await attempt(agent, request);
    if (!("result" in reply && "deferred" in reply.result)) return reply as AttemptResult<Outcome>;
    await execution.host.sleep(waitMs * (1 + execution.host.random()), `${path}: budget`, cancellation);
  }
}

/** Calls one adapter, with the step's retries. A request that is refused is mended and sent again, where it can be. */
export function callAdapter<Result extends Outcome>(
  agent: Agent,
  adapter: string,
  generation: Generation,
  refused: Refused,
): Promise<Result> {
  const { ctx, step } = agent;
  const { timeoutMs = DEFAULT_TIMEOUT_MS, retry: policy } = step;
  const { without, overflows } = refused.get(adapter) ?? { without: [], overflows: [] };
  refused.set(adapter, { without, overflows });
  let { summarize } = generation;

  const rescue = async (fault: ModelFault): Promise<boolean> => {
    if (agent.meter.mayRaiseCap(fault)) return agent.meter.raiseCap(fault).then(() => true);
    const { refused: feature, overflow, data } = fault;
    if (summarize && data?.reason === SUMMARY_CUT_OFF)
      summarize = { ...summarize, cutOff: (summarize.cutOff ?? 0) + 1 };
    if (overflow !== undefined && overflows.length < MOST_OVERFLOWS) {
      ctx.execution.log(
        "warn",
        `a request has overflowed the context window of "${adapter}", and is made smaller`,
        ctx.path,
      );
      return overflows.push(overflow) > 0;
    }
    return feature !== undefined && !without.includes(feature) && without.push(feature) > 0;
  };
  const { id: run, keySeed } = ctx.execution.run;
  const names = { step: ctx.path, run, keySeed, thread: agent.thread };
  const request = { ...generation, ...names, adapter, timeoutMs, keepsText: true } as const;
  const what = `a call of "${adapter}"${summarize === undefined ? "" : " for a summary"}`;
  return retrying(ctx, { what, policy, rescue }, (number) => {
    const compact: Compaction | undefined = request.compact && { ...request.compact, overflow: overflows.at(-1) };
    return attemptWhenAffordable(agent, { ...request, attempt: number, without: [...without], compact, summarize });
  }) as Promise<Result>;
}
