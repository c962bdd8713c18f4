// A step that gives no output is noted as its "stopped" aspect, from which a follower makes it stop in the same way.
import { Cancelled, RunError } from "../../contracts/errors.js";
import { aspectOf, type NotedStop } from "../../contracts/follow.js";
import type { Json } from "../../contracts/json.js";
import type { Encoded } from "../../contracts/values.js";
import { sessionsIn } from "../agents/sessions.js";
import { read } from "../calls/stored-values.js";
import { nonCancellable, type RunContext } from "../context.js";
import { Ended, stopAt } from "../ended.js";
import { Value } from "../value.js";

function note(ctx: RunContext, inputs: Json, stop: NotedStop): void {
  // As text, since loading a value would also load every stored value that it refers to.
  const { encoded } = Value.ofWire(JSON.stringify(stop));
  ctx.execution.journal.noteForFollowers(ctx, { step: aspectOf(ctx.path, "stopped"), inputs, output: encoded });
}

export function noteStop(ctx: RunContext, inputs: () => Json, thrown: unknown): void {
  const stop = stopAt(ctx.path, thrown);
  if (Cancelled.is(stop) || !ctx.execution.host.keepsHistory) return;
  const result = stop instanceof Ended ? stop.result : stop;
  note(ctx, inputs(), {
    ...(result instanceof Value ? { output: result.encoded } : { failure: result.toFailure() }),
    ended: stop instanceof Ended || undefined,
    sessions: sessionsIn(ctx.scope).map(([key, value]) => [key, value.encoded]),
  });
}

/** Notes an output that a follower repeats, and a retry does not. */
export const noteRejection = (ctx: RunContext, inputs: Json, { encoded }: Value): void =>
  note(ctx, inputs, { output: encoded });

export async function repeatStop(ctx: RunContext, noted: Encoded): Promise<Value> {
  const text = (await read(nonCancellable(ctx), new Value(noted))) as string;
  const { failure, output, ended, sessions = [] }: NotedStop = JSON.parse(text);
  for (const [key, value] of sessions) ctx.scope.set(key, new Value(value));
  const result = failure === undefined ? new Value(output as Encoded) : RunError.from(failure);
  if (ended) throw new Ended(result);
  if (RunError.is(result)) throw result;
  return result;
}
