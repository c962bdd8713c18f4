import { setTimeout as sleep } from "node:timers/promises";
import type { Client } from "../../client/create-client.js";
import type { Envelope } from "../../contracts/envelope.js";
import { isOpenStatus } from "../../contracts/run-status.js";

const needsNoWaiting = ({ status, metadata }: Envelope): boolean =>
  !isOpenStatus(status) || (status !== "cancelling" && (status === "approval_required" || metadata.parked === true));

/** The run's envelope once it has ended or needs an answer, or as it is after `seconds`. */
export async function awaitRun(client: Client, runId: string, seconds: number, signal: AbortSignal): Promise<Envelope> {
  const deadline = Date.now() + seconds * 1_000;
  for (let pauseMs = 50; ; pauseMs = Math.min(pauseMs * 2, 1_000)) {
    const envelope = await client.status(runId);
    if (needsNoWaiting(envelope) || Date.now() + pauseMs > deadline) return envelope;
    await sleep(pauseMs, undefined, { signal });
  }
}
