import { setTimeout as sleep } from "node:timers/promises";
import type { Envelope } from "../../contracts/envelope.js";
import { isOpenStatus } from "../../contracts/run-status.js";
import type { Connected } from "../connect.js";
import { standingGates } from "../standing-gates.js";
import { StatusPoller } from "../status-poller.js";

const needsNoWaiting = (envelope: Envelope): boolean =>
  !isOpenStatus(envelope.status) ||
  envelope.status_detail === "paused" ||
  envelope.status === "approval_required" ||
  standingGates(envelope).some(({ kind }) => kind === "approval" || envelope.metadata.parked === true);

/** The run's envelope once it has ended, is paused or needs an answer, or as it is after `seconds`. */
export async function awaitRun(
  { client, context }: Pick<Connected, "client" | "context">,
  runId: string,
  seconds: number,
  signal: AbortSignal,
): Promise<Envelope> {
  const deadline = Date.now() + seconds * 1_000;
  const poller = new StatusPoller(context, runId);
  for (let pauseMs = 50; ; pauseMs = Math.min(pauseMs * 2, 1_000)) {
    const envelope = await poller.read();
    if (envelope !== undefined && needsNoWaiting(envelope)) return envelope;
    if (Date.now() + pauseMs > deadline) return envelope ?? client.status(runId);
    await sleep(pauseMs, undefined, { signal });
  }
}
