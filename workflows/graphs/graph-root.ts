import { RunError } from "../../contracts/errors.js";
import { limits } from "../../contracts/limits.js";
import { resolved, store } from "../calls/stored-values.js";
import type { RunContext } from "../context.js";
import { stopAt } from "../ended.js";
import type { Ending } from "../execution.js";
import type { GraphEnd } from "./run-graph.js";

/** Runs a graph that is a root to its end, which it leaves in `execution.ending`. It never throws. */
export async function runGraphRoot(ctx: RunContext, run: () => Promise<GraphEnd>): Promise<void> {
  const { execution } = ctx;
  let ending: Omit<Ending, "at">;
  try {
    const { status, outcome, stop } = await run();
    const shielded = { ...ctx, cancellation: execution.nonCancellable };
    const output = await (outcome.encoded.bytes > limits.resultBytes ? store : resolved)(shielded, outcome);
    // Nobody may be waiting for this run, so it must not look well if a task has failed.
    const error = RunError.is(stop) ? stop : new RunError("graph_failed", "a task has failed; the output says which");
    ending = { status, output, error: status === "failed" ? error : undefined };
  } catch (thrown) {
    const stop = stopAt("", thrown);
    ending = RunError.is(stop) ? { status: "failed", error: stop } : { status: "cancelled" };
  }
  await execution.background.drained();
  await execution.router?.close();
  execution.ending = { ...ending, at: execution.host.now() };
}
