import {
  callModel,
  type Deferred,
  type Feature,
  type Generated,
  MODEL_UNAVAILABLE,
  type ModelFault,
  type ModelRequest,
} from "../../contracts/agents/model-call.js";
import { Cancelled, RunError } from "../../contracts/errors.js";
import type { Json } from "../../contracts/json.js";
import type { AttemptResult } from "../../contracts/operations.js";
import { wireBytes } from "../../contracts/values.js";
import { retrying } from "../calls/retrying.js";
import type { Agent } from "./turn.js";

const DEFAULT_TIMEOUT_MS = 600_000;

/** A wait for the budget grows by half each time, so that a long one leaves little history. */
const DEFERRAL_MS = { first: 500, longest: 300_000 };

type Generation = Omit<ModelRequest, "adapter" | "step" | "run" | "attempt" | "without" | "timeoutMs" | "reservation">;

/** Makes one attempt, and counts its cost however it ends. */
async function attempt(agent: Agent, given: ModelRequest): Promise<AttemptResult<Generated | Deferred>> {
  const { ctx, step, meter } = agent;
  const { execution, path, cancellation } = ctx;
  cancellation.throwIfCancelled();
  const id = meter.newId();
  const request = { ...given, reservation: meter.budget && { budget: meter.budget, id } };
  const { adapter: type, timeoutMs } = request;
  const bytes = wireBytes(request as unknown as Json);
  const reply = await execution.host
    .call(callModel, request, { type, path, cancellation, timeoutMs, bytes, taskQueue: step.taskQueue })
    .catch(async (error) => {
      if (Cancelled.is(error)) await meter.forfeit(id);
      throw error;
    });
  if ("result" in reply && "deferred" in reply.result) return { result: reply.result };
  const { spend, unpriced, transcript } = (
    "result" in reply ? reply.result : "fault" in reply ? reply.fault : {}
  ) as Partial<Generated>;
  if (spend === undefined) await meter.forfeit(id);
  else meter.count(spend);
  if (unpriced) meter.unpriced(request.adapter);
  if (transcript !== undefined) agent.reached = { state: transcript };
  // If the step has not been cancelled, it was the worker that stopped, and the call is made again.
  return "result" in reply && "interrupted" in reply.result ? { lost: true } : (reply as AttemptResult<Generated>);
}

async function attemptWhenAffordable(agent: Agent, request: ModelRequest): Promise<AttemptResult<Generated>> {
  const { execution, path, cancellation } = agent.ctx;
  for (let waitMs = DEFERRAL_MS.first; ; waitMs = Math.min(waitMs * 1.5, DEFERRAL_MS.longest)) {
    const reply = await attempt(agent, request);
    if (!("result" in reply && "deferred" in reply.result)) return reply as AttemptResult<Generated>;
    await execution.host.sleep(waitMs * (1 + execution.host.random()), `${path}: budget`, cancellation);
  }
}

async function generateWith(
  agent: Agent,
  adapter: string,
  generation: Generation,
  without: Feature[],
): Promise<Generated> {
  const { ctx, step } = agent;
  const { timeoutMs = DEFAULT_TIMEOUT_MS, retry: policy } = step;
  const rescue = async ({ refused }: ModelFault): Promise<boolean> =>
    refused !== undefined && !without.includes(refused) && without.push(refused) > 0;
  const { id: run, keySeed } = ctx.execution.run;
  const request = { ...generation, adapter, step: ctx.path, run, keySeed, timeoutMs, keepsText: true } as const;
  const generated = await retrying(ctx, { what: `a call of "${adapter}"`, policy, rescue }, (number) =>
    attemptWhenAffordable(agent, { ...request, attempt: number, without: [...without] }),
  );
  ctx.record.fields.adapter = adapter;
  return generated;
}

/** Whether the model failed to answer at all. An answer that is refused or filtered is not sought elsewhere. */
const suitsFallback = ({ code, data }: RunError): boolean =>
  code === MODEL_UNAVAILABLE || data?.reason === "empty_reply" || data?.reason === "malformed_call";

/**
 * Gets one response from the step's adapter, or else from a fallback. `refused` has, for each adapter, the features
 * that its provider has rejected so far.
 */
export async function generate(
  agent: Agent,
  generation: Generation,
  refused: Map<string, Feature[]>,
): Promise<Generated> {
  const { ctx, step } = agent;
  const fallbacks = [...(step.fallback ?? [])];
  for (let { adapter } = agent; ; ) {
    const without = refused.get(adapter) ?? [];
    refused.set(adapter, without);
    try {
      return await generateWith(agent, adapter, generation, without);
    } catch (error) {
      const next = fallbacks.shift();
      if (next === undefined || !RunError.is(error) || !suitsFallback(error)) throw error;
      ctx.execution.log("warn", `falling back to "${next}": ${error.reason}`, ctx.path);
      adapter = next;
    }
  }
}
