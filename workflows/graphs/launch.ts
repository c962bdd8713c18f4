import { postEntry } from "../../contracts/agents/budget.js";
import type { GraphOutcome } from "../../contracts/graphs/graph.js";
import { isRecord } from "../../contracts/json.js";
import type { Spend } from "../../contracts/spend.js";
import { digest } from "../../contracts/text.js";
import type { Encoded } from "../../contracts/values.js";
import { budgetOf } from "../agents/meter.js";
import { runOperation } from "../calls/retrying.js";
import type { PackedSites } from "../children/pack.js";
import type { GraphWork, Run } from "../children/protocol.js";
import type { RunContext } from "../context.js";
import type { Execution } from "../execution/execution.js";
import { isoTime } from "../execution/records.js";
import type { LaunchOptions } from "../host.js";

/** What a detached run is started with. */
export interface Launch {
  $perdure: "launch";
  run: Run;
  start: (GraphWork & { site: PackedSites }) | { type: "reinvocation" | "workflow"; input: Encoded };
}

export const isLaunch = (value: unknown): value is Launch => isRecord(value) && value.$perdure === "launch";

/** A detached subworkflow has the arguments of any run, so that it can be retried as one, and then its {@link Run}. */
export function launchArguments(launch: Launch): unknown[] {
  const { run, start } = launch;
  return start.type === "workflow" ? [start.input.wire, run.options, { $perdure: "detached", run }] : [launch];
}

/** Call this only for a workflow that has a parent, since a client could forge the run. */
export const detachedRunIn = ([, , given]: unknown[]): Run | undefined =>
  isRecord(given) && given.$perdure === "detached" ? (given.run as Run) : undefined;

/** Tells a root that a detached run has started, or how a detached graph has ended. */
export type LaunchMessage =
  | { type: "launched"; runId: string; label: string }
  | { type: "graph"; graphId: string; status: GraphOutcome["status"]; spend?: Spend };

/** Describes a detached run: one that may outlive this run, and spends from this run's budget. */
export function detachedRunOf({ run, host }: Execution, id: string): Run {
  const keySeed = digest(`${run.keySeed}\n${id}`);
  // What a retry reuses belongs to the run that was retried.
  const options = { ...run.options, retryOf: undefined };
  return {
    ...run,
    id,
    keySeed,
    options,
    startedAt: isoTime(host.now()),
    scheduledAt: undefined,
    follows: undefined,
    budget: budgetOf(run),
  };
}

/** Starts a root and does not wait for it. Returns false if its id is taken. */
export async function launch(
  ctx: RunContext,
  type: string,
  given: Omit<Launch, "$perdure">,
  options?: Pick<LaunchOptions, "workflow" | "once">,
): Promise<boolean> {
  const { execution, path } = ctx;
  const { id, budget } = given.run;
  // This opens the ledger if no model call has yet, while there is still a run to open it.
  if (budget !== undefined) {
    // Older histories have a local activity, during which a root cannot start its ledger until its task times out.
    const dispatch = execution.host.patched("perdure-open-ledger-by-activity") ? undefined : "local";
    await runOperation(ctx, postEntry, { budget, entry: { type: "check" } }, { dispatch });
  }
  ctx.cancellation.throwIfCancelled();
  const started = await execution.busyWith(
    execution.host.launch({ $perdure: "launch", ...given }, { type, path, ...options }),
  );
  if (started) execution.tellRoot({ type: "launched", runId: id, label: path });
  return started;
}
