import { messageOf } from "../../contracts/errors.js";
import {
  GRACE_MS,
  isSubmittingRunReady,
  type Marker,
  markerFor,
  type Settlement,
  type SettlementReport,
  type Submitter,
  settlementKey,
} from "../../contracts/graphs/settlement.js";
import { defined } from "../../contracts/json.js";
import { clip } from "../../contracts/text.js";
import type { Execution } from "../execution/execution.js";
import { isoTime } from "../execution/records.js";
import type { Value } from "../value.js";

/** Whom a graph is settled with. */
export interface Recipient extends Pick<Settlement, "submitterId" | "continuation"> {
  submitter: Submitter<Value>;
}

/** A submitter usually parks within moments, so the first waits are short. */
const WAIT_MS = { first: 100, forSubmitter: 10_000, longest: 3_600_000 };

/** About a week of failures. A history could not hold them for ever. */
const MOST_PASSES = 220;

/**
 * Settles a graph that has ended, which means telling its submitter: it writes the cost, wakes the submitter, and
 * delivers the outcome once. It first waits until the submitter has paused, since one that is still running would
 * overwrite all that. A pass that fails is repeated. Cancellation does not stop it, and it never throws.
 */
export async function settle(
  execution: Execution,
  { submitter, ...recipient }: Recipient,
  { outcome, ...end }: Pick<Settlement, "status" | "costUsd"> & { outcome: Value },
): Promise<void> {
  const { host, run, nonCancellable } = execution;
  const endedAt = host.now();
  const age = (): number => host.now() - endedAt;
  const settlement: Settlement = {
    ...recipient,
    ...end,
    graphId: host.runId,
    idempotencyKey: settlementKey(run.keySeed, host.runId),
    settledAt: isoTime(endedAt),
  };
  let report: SettlementReport = { state: "waiting", graph_status: end.status, settled_at: settlement.settledAt };
  const update = (changes: Partial<SettlementReport>): void => {
    report = defined({ ...report, ...changes });
    execution.setMetadata("settlement", report);
  };

  async function submitterIsReady(): Promise<boolean> {
    let why = "was not found";
    const status = await submitter.readStatus(settlement).catch((error) => {
      why = `cannot be read (${messageOf(error)})`;
      return undefined;
    });
    update(status === undefined ? { error: clip(`the submitter ${why}`, 500) } : { submitter_status: status });
    // A submitter that cannot be read may be Running.
    if (!isSubmittingRunReady(status ?? "Running", age())) return false;
    if (status !== undefined && status !== "Running") return true;
    update({ overdue: true });
    const stands = status === undefined ? why : "is still Running, and may have died before it parked";
    const who = `the submitter ${JSON.stringify(settlement.submitterId)}`;
    execution.log("warn", `${who} ${stands}; settling all the same, as ${GRACE_MS / 1000} s of grace have passed`);
    return true;
  }

  async function writeAndDeliver(): Promise<Marker> {
    await submitter.assignCost(settlement);
    if (settlement.continuation !== "none") await submitter.wake(settlement);
    // The marker that stands decides, whichever pass claimed it, so a crash just after a claim loses nothing.
    const marker = await submitter.claim(settlement, markerFor(end.status, age()));
    if (marker === "delivered" && settlement.continuation !== "none") await submitter.deliver(settlement, outcome);
    return marker;
  }

  for (let passes = 1, waitMs = WAIT_MS.first; passes <= MOST_PASSES; passes++) {
    update({ passes, error: undefined });
    try {
      // The submitter's status is not read again, since it may be Running only because an earlier pass has woken it.
      if (report.state === "settling" || (await submitterIsReady())) {
        update({ state: "settling" });
        const marker = await writeAndDeliver();
        update({ state: marker });
        if (marker === "expired") execution.log("warn", "the outcome is over 24 hours old, and was not delivered");
        return;
      }
    } catch (error) {
      update({ error: clip(messageOf(error), 500) });
      execution.log("warn", `pass ${passes} of settlement failed, and will be repeated: ${report.error}`);
    }
    const isWaiting = report.state === "waiting";
    const ms = isWaiting ? Math.min(waitMs, Math.max(GRACE_MS + 1 - age(), 1)) : waitMs;
    await execution.busyWith(host.sleep(ms, "settlement", nonCancellable));
    waitMs = Math.min(waitMs * 2, isWaiting ? WAIT_MS.forSubmitter : WAIT_MS.longest);
  }
  update({ state: "failed" });
  execution.log("error", `settlement was given up after ${MOST_PASSES} passes: ${report.error}`);
}
