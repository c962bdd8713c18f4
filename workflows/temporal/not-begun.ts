import { patched, TimeoutFailure, workflowInfo } from "@temporalio/workflow";
import type { HeartbeatDetails } from "../../contracts/heartbeats.js";
import { givenEnvironment } from "./environment.js";

/**
 * Whether it is this very code that schedules an activity now, or did when the history was written. A run that has
 * been moved from other code may have an activity open whose invocation is not the one that replay gives.
 */
export function isOwnHistory(): boolean {
  const { unsafe, currentDeploymentVersion } = workflowInfo();
  const bundleVersion = givenEnvironment()?.bundleVersion;
  return !unsafe.isReplaying || (bundleVersion !== undefined && currentDeploymentVersion?.buildId === bundleVersion);
}

const missedHeartbeat = (cause: unknown): cause is TimeoutFailure =>
  cause instanceof TimeoutFailure && cause.timeoutType === "HEARTBEAT";

const detailsOf = ({ lastHeartbeatDetails }: TimeoutFailure): HeartbeatDetails => lastHeartbeatDetails ?? {};

/** Whether an attempt timed out after saying that it had not begun, and would not without telling the server. */
export function wasWaiting(cause: unknown): boolean {
  return missedHeartbeat(cause) && detailsOf(cause).waiting === true && patched("perdure-was-waiting");
}

/**
 * Whether an attempt timed out with no heartbeat of its own, although it was `bound` to send one before it began.
 * Whether it is known to have been bound can differ on replay, so a marker records each such answer.
 */
export function neverConfirmed(cause: unknown, activityId: string | undefined, bound: boolean): boolean {
  if (!missedHeartbeat(cause)) return false;
  // Only the raw failure tells no heartbeat from one whose details are `undefined`.
  const raw = cause.failure?.timeoutFailureInfo;
  const wasSilent = (raw && !raw.lastHeartbeatDetails?.payloads?.length) || detailsOf(cause).handedBack !== undefined;
  return wasSilent && (bound || workflowInfo().unsafe.isReplaying) && patched(`perdure-not-begun-${activityId}`);
}
