import { RunError } from "../../contracts/errors.js";
import type { GraphOutcome, GraphTask, TaskGraph } from "../../contracts/graphs/graph.js";
import { addSpend, NANO_PER_USD, noSpend, type Spend } from "../../contracts/spend.js";
import { sliceText } from "../../contracts/text.js";
import type { GraphSettings } from "../../definition/kinds/graph.js";
import { compensate } from "../compensation.js";
import { nonCancellable, type RunContext } from "../context.js";
import { type Stop, stopAt } from "../ended.js";
import type { Ending } from "../execution/execution.js";
import { recalled, remember } from "../follow/follow-or-run.js";
import { rootOutput } from "../run-root.js";
import { Value } from "../value.js";
import { type TaskEnd, taskOutcome } from "./run-graph-task.js";
import { GraphScheduler } from "./scheduler.js";
import { type Recipient, settle } from "./settle.js";

/** With more children than this, their reports of progress alone could pass Temporal's limit on signals. */
const MOST_REPORTING_CHILDREN = 100;

export interface GraphEnd {
  status: GraphOutcome["status"];
  outcome: Value;
  /** What stopped the graph before all its tasks had ended. */
  stop?: Stop;
}

export interface GraphPlan {
  graph: TaskGraph;
  settings: GraphSettings;
}

const runsInChild = ({ kind }: GraphTask): boolean => kind === "agent" || kind === "workflow";

/** Runs a graph's tasks and settles it, however they end: even if `prepare` throws, the submitter hears of it. */
export async function runGraph(
  ctx: RunContext,
  recipient: Recipient,
  prepare: () => Promise<GraphPlan>,
): Promise<GraphEnd> {
  const { execution } = ctx;
  execution.setMetadata("settlement", { state: "pending" });
  let beforeUpgrade: Spend | undefined;
  const spent = (): Spend => addSpend(beforeUpgrade ?? noSpend(), execution.totals.progress.spend ?? noSpend());
  execution.underWay.spent.set(ctx.path, spent);
  let tasks = Value.of({});
  let failed = false;
  let stop: Stop | undefined;
  try {
    beforeUpgrade = execution.follower && (await execution.follower.takeOver<Spend>(ctx, "spent"));
    const { graph, settings } = await prepare();
    execution.setMetadata("graph", { name: sliceText(graph.name, 0, 200), tasks: graph.tasks.length });
    ctx = { ...ctx, quietChildren: graph.tasks.filter(runsInChild).length > MOST_REPORTING_CHILDREN };
    const schedule = new GraphScheduler(settings, graph, ctx);
    await schedule.run().finally(() => {
      const endOf = (id: string): TaskEnd => schedule.ends.get(id) ?? { status: "cancelled" };
      failed = graph.tasks.some(({ id }) => endOf(id).status === "failed");
      tasks = Value.object(graph.tasks.map(({ id }) => [id, taskOutcome(endOf(id))]));
    });
  } catch (thrown) {
    stop = execution.lifecycle.abortedBy ?? stopAt(ctx.path, thrown);
    // A child hands its compensations to its parent instead.
    if (execution.isRoot) await compensate(ctx, ctx.undo.splice(0));
  }

  const error = RunError.is(stop) ? { code: stop.code, message: stop.reason } : undefined;
  const status = stop !== undefined && !error ? "cancelled" : error || failed ? "failed" : "succeeded";
  const earlier = execution.follower && (await recalled(ctx, "cost", null));
  const costUsd = (earlier?.encoded.wire as number | undefined) ?? spent().nanoUsd / NANO_PER_USD;
  if (earlier === undefined && costUsd > 0 && !execution.isRoot) remember(ctx, "cost", null, Value.of(costUsd));
  const outcome = Value.record({ status, tasks, cost_usd: costUsd, error });
  await settle(execution, recipient, { status, costUsd, outcome });
  return { status, outcome, stop };
}

/** Returns the ending of a root whose work was a graph. */
export async function graphEnding(ctx: RunContext, { status, outcome, stop }: GraphEnd): Promise<Ending> {
  const output = await rootOutput(nonCancellable(ctx), outcome);
  // Perhaps nobody waits for this run, so a failed task must show as a failed run.
  const error = RunError.is(stop) ? stop : new RunError("graph_failed", "a task has failed; the output says which");
  return { status, output, error: status === "failed" ? error : undefined };
}
