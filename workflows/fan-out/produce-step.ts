import type { FanOutStep } from "../../definition/kinds/fan-out.js";
import type { Step } from "../../definition/kinds/index.js";
import type { BodyCall, RunContext } from "../context.js";
import { evaluate } from "../evaluate.js";
import { type FixedClock, withFixedClock } from "../fixed-clock.js";
import { Value } from "../value.js";

/** Calls a map's `body`, or one stage of a pipeline. What it gives has not been checked. */
export function produceStep(
  step: FanOutStep,
  ctx: RunContext,
  call: BodyCall,
  onClockRead?: () => void,
): Promise<Step> {
  const { scope, stage, prev, clock } = call;
  const here = { ...ctx, scope, address: { parent: ctx.address, hops: [call] } };
  return evaluate(here, step.kind === "map" ? "body" : `stages[${stage}]`, (b, read) => {
    // The arguments are copies, not frozen values: the step's selectors may keep them and change them later.
    const [item, index] = [read(scope.get("item"), "copy"), b.index as number];
    const produce = (): Step =>
      step.kind === "map"
        ? step.body(item, index, b)
        : (step.stages[stage]?.(item, index, read(prev, "copy"), b) as Step);
    return clock === undefined ? produce() : withFixedClock(clock, produce, onClockRead);
  });
}

/**
 * Makes the first call of a body or a stage, and fixes its clock. A step that holds the time or a random number can be
 * reused only if a retry gives it the same, so the journal keeps the clock of each call that has read it.
 */
export async function produceFirst(
  step: FanOutStep,
  item: RunContext,
  given: Omit<BodyCall, "clock">,
): Promise<{ call: BodyCall; produced: Step }> {
  const { host, journal, run } = item.execution;
  const clock = { now: host.now(), seed: `${run.keySeed}\n${item.path}\n${given.stage}` };
  const call = { ...given, clock };
  let wasRead = false;
  const produced = await produceStep(step, item, call, () => {
    wasRead = true;
  });
  if (!wasRead || !host.patched("perdure-journal-clock")) return { call, produced };

  const here = { ...item, path: `${item.path}#${given.stage}` };
  // Another item at this index must not get the reference that this one had.
  const inputs = (given.scope.get("item") as Value).encoded.wire;
  const { entry } = journal.canReuse(item) ? await journal.lookUp(here, inputs) : {};
  if (entry === undefined) {
    journal.note(here, { step: here.path, inputs, output: Value.of(clock).encoded });
    return { call, produced };
  }
  const earlier = { ...given, clock: entry.output.wire as unknown as FixedClock };
  return { call: earlier, produced: await produceStep(step, item, earlier) };
}
