// A submitter can be left waiting in three ways. It may die before it parks, and stay `Running`. It may overwrite its own
// waking with a stale save, or park too late, and stay `Paused`. Or its graph may be terminated, and never settle. The
// store knows the first by itself. The others need Temporal, since a submitter is rightly `Paused` while a graph is open.
import { setTimeout as sleep } from "node:timers/promises";
import type { ClientContext } from "../client/context.js";
import { costOf, type FoundGraph, findGraphs } from "../client/stranded-graphs.js";
import {
  type Abandoned,
  isSubmittingRunReady,
  type Settlement,
  type Submitter,
} from "../contracts/graphs/settlement.js";

/** A graph that has just started takes a moment to appear in Temporal's index. */
const INDEX_LAG_MS = 3_000;

export interface Finding {
  store: string;
  submitter_id: string;
  graph_id: string;
  settled_at: string;
  problem: "abandoned" | "left_paused" | "graph_terminated";
  reason: string;
  /** `--apply` has set it to `Failed`. */
  failed: boolean;
  /** `--apply` has failed it, woken it or settled its graph. */
  applied: boolean;
}

function finding(
  store: string,
  about: Abandoned,
  problem: Finding["problem"],
  reason: string,
  applied: boolean,
): Finding {
  const { submitterId, graphId, settledAt } = about;
  const failed = applied && problem === "abandoned";
  return {
    store,
    submitter_id: submitterId,
    graph_id: graphId,
    settled_at: settledAt,
    problem,
    reason,
    failed,
    applied,
  };
}

export async function* reconcileRunning(store: string, submitter: Submitter, apply: boolean): AsyncGenerator<Finding> {
  if (submitter.listAbandoned === undefined || (apply && submitter.failAbandoned === undefined)) {
    throw new Error(`it has no ${submitter.listAbandoned ? "failAbandoned" : "listAbandoned"}`);
  }
  for (const abandoned of await submitter.listAbandoned()) {
    const reason = `abandoned in Running: its graph "${abandoned.graphId}" ended at ${abandoned.settledAt}, and it never parked`;
    const failed = apply && (await submitter.failAbandoned?.(abandoned, reason)) === true;
    yield finding(store, abandoned, "abandoned", reason, failed);
  }
}

/** Of a store that cannot say whether a graph is settled, only a submitter that is `Paused` shows that it is not. */
async function needsSettling(submitter: Submitter, settlement: Settlement): Promise<boolean> {
  if (await submitter.isSettled?.(settlement)) return false;
  const status = await submitter.readStatus(settlement);
  if (submitter.isSettled === undefined) return status === "Paused" && settlement.continuation !== "none";
  return isSubmittingRunReady(status ?? "Running", Date.now() - Date.parse(settlement.settledAt));
}

export async function* reconcilePaused(
  context: ClientContext,
  store: string,
  submitter: Submitter,
  apply: boolean,
): AsyncGenerator<Finding> {
  const inStore = (graphs: FoundGraph[]): Settlement[] =>
    graphs.filter((graph) => graph.store === store).map(({ settlement }) => settlement);
  const stranded: Settlement[] = [];
  for (const each of inStore(await findGraphs(context, "stranded")))
    if (await needsSettling(submitter, each)) stranded.push(each);
  const paused = (await submitter.listLeftPaused?.()) ?? [];
  if (stranded.length + paused.length === 0) return;

  await sleep(INDEX_LAG_MS);
  const open = inStore(await findGraphs(context, "open"));
  const isLatest = ({ submitterId, settledAt }: Abandoned): boolean =>
    !open.some((graph) => graph.submitterId === submitterId) &&
    ![...stranded, ...paused].some((other) => other.submitterId === submitterId && other.settledAt > settledAt);

  for (const graph of stranded) {
    const wakes = graph.continuation !== "none" && isLatest(graph);
    // A store that cannot say what it has settled would list this graph for as long as its submitter waits for another.
    if (!wakes && submitter.isSettled === undefined) continue;
    let reason = `its graph "${graph.graphId}" was terminated, or timed out, at ${graph.settledAt}, before it had settled`;
    if (apply) {
      const costUsd = await costOf(context, graph.graphId);
      if (costUsd === undefined) reason += ". No worker could say what it had spent, so that counts as 0";
      const settlement = { ...graph, costUsd: costUsd ?? 0 };
      await submitter.assignCost(settlement);
      if (wakes) await submitter.wake(settlement);
      await submitter.claim(settlement, "cancelled");
    }
    yield finding(store, graph, "graph_terminated", reason, apply);
  }
  for (const left of paused.filter(isLatest)) {
    const reason = `left Paused: its graph "${left.graphId}" settled at ${left.settledAt}, and no other is open`;
    const woken = apply && (await submitter.wakeAgain?.(left, reason)) === true;
    yield finding(store, left, "left_paused", reason, woken);
  }
}
