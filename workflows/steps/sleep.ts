import { RunError } from "../../contracts/errors.js";
import { limits } from "../../contracts/limits.js";
import type { SleepStep } from "../../definition/kinds/sleep.js";
import { reuseOrRun } from "../calls/reuse-or-run.js";
import { CancellationToken } from "../cancellation.js";
import type { StepContext } from "../context.js";
import { unforeseen } from "../ended.js";
import { evaluateField, wrongResult } from "../evaluate.js";
import { isoTime } from "../execution/records.js";
import { inTurn, RANKS } from "../gates/in-turn.js";
import { WAITS_AGAIN } from "../journal.js";
import { GRACE_MS } from "../upgrade/take-over-gate.js";
import { Value } from "../value.js";

type Span = { since: number; wake: number };

/** A time with no offset would be read in the zone of whichever worker happened to run the step. */
const unambiguous = /^\d{4}-\d\d-\d\d(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d))?$/;

async function wakeTime(step: SleepStep, ctx: StepContext, now: number): Promise<number> {
  if (step.until === undefined) {
    const ms = await evaluateField(ctx, "durationMs", step.durationMs);
    if (typeof ms === "number" && ms >= 0) return now + ms;
    throw wrongResult("durationMs", "a number, 0 or more", ms);
  }
  const until = await evaluateField(ctx, "until", step.until);
  const time =
    typeof until === "string" && unambiguous.test(until) ? Date.parse(until) : (until as Date | undefined)?.getTime?.();
  if (time !== undefined && !Number.isNaN(time)) return time;
  throw wrongResult("until", 'a Date or a time such as "2030-01-31T09:00:00Z"', until);
}

export async function runSleep(step: SleepStep, ctx: StepContext): Promise<Value> {
  const { host, follower, planner, pause, underWay } = ctx.execution;
  const carried = follower && (await follower.takeOver<Span>(ctx, "sleep"));
  const kept = ctx.frame?.recall<Span>() ?? carried;
  const now = host.now();
  const { since, wake } = kept ?? { since: now, wake: await wakeTime(step, ctx, now) };
  ctx.frame?.keep({ since, wake });
  const ms = Math.max(wake - now, carried && ctx.takeTurn ? GRACE_MS : 0);
  if (ms > limits.waitMs) throw new RunError("limit_exceeded", "it would sleep for longer than the limit of 100 years");
  ctx.record.fields.until = isoTime(wake);
  // A retry does not wait again for as long as it has waited once.
  return reuseOrRun(
    ctx,
    step,
    () => (step.until === undefined ? wake - since : isoTime(wake)),
    async () => {
      if (planner !== undefined) {
        if (carried !== undefined) planner.waitsAt(ctx.path);
        throw unforeseen();
      }
      if (ms > 0) {
        const asleep = new CancellationToken();
        ctx.onWait?.();
        ctx.frame?.rest(asleep);
        underWay.sleeps.set(ctx.path, { since, wake });
        try {
          await ctx.execution.busyWith(host.sleep(ms, ctx.path, ctx.cancellation));
          if (pause.held) await ctx.execution.busyWith(pause.released(ctx));
        } finally {
          underWay.sleeps.delete(ctx.path);
          asleep.cancel();
        }
      }
      if (ctx.takeTurn !== undefined) {
        // An answer that is held, or came while no worker ran, is seen together with the timer, and must not lose to it.
        await inTurn(ctx.takeTurn, RANKS.timer);
        ctx.cancellation.throwIfCancelled();
      }
      return Value.of(undefined);
    },
    { reuses: ctx.scope.get(WAITS_AGAIN) === undefined },
  );
}
