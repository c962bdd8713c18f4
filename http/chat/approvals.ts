import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { describeRun, hasContinued } from "../../client/describe-run.js";
import { RunError } from "../../contracts/errors.js";
import type { PendingGate } from "../../contracts/gates.js";
import { decide } from "../decide.js";
import { requirePermission } from "../identity.js";
import type { Chat } from "./chat.js";

/** One opening of a gate. */
export type GateName = Pick<PendingGate, "step" | "since">;

export interface Answer extends GateName {
  runId: string;
  approved: boolean;
  note?: string;
}

const STALLED_PAUSE_MS = 1_000;

export const isSameGate = (a: GateName, b: GateName): boolean => a.step === b.step && a.since === b.since;

/** The id is not signed, since it gives no right: an answer counts only in the caller's own chat, and as the caller. */
export const approvalId = (runId: string, { step, since }: GateName): string =>
  Buffer.from(JSON.stringify([runId, step, since])).toString("base64url");

const idSchema = z.tuple([z.string(), z.string(), z.string()]);

export function readApprovalId(place: string, id: string): Pick<Answer, "runId" | "step" | "since"> {
  try {
    const [runId, step, since] = idSchema.parse(JSON.parse(Buffer.from(id, "base64url").toString()));
    return { runId, step, since };
  } catch {
    throw new RunError("input_invalid", `${place}: it is not the id of an approval`);
  }
}

/** Returns a gate as it is now, unless it has closed. Only a worker knows, so this waits for one. */
export async function openGate(
  { handler }: Chat,
  runId: string,
  gate: GateName,
  signal?: AbortSignal,
): Promise<PendingGate | undefined> {
  for (; ; await sleep(STALLED_PAUSE_MS, undefined, { signal })) {
    const { status, metadata } = await handler.events.status(runId);
    if (status !== "stalled") return metadata.pending?.find((open) => isSameGate(open, gate));
  }
}

/** Returns the open gates of a run that has been upgraded. Their openings are lost once no worker serves the old code. */
export async function carriedGates({ handler: { context, events } }: Chat, runId: string): Promise<PendingGate[]> {
  if (!hasContinued(await context.call(() => describeRun(context, runId)))) return [];
  return (await events.status(runId)).metadata.pending ?? [];
}

/**
 * Decides at the gates of the chat's last reply, and returns its run's id. A gate that has closed is no error: the answer
 * has been sent twice, or another person was first, and the rest of the reply shows what came of it.
 */
export async function answerApprovals(chat: Chat, answers: Answer[], signal: AbortSignal): Promise<string> {
  requirePermission(chat.identity, "approve");
  const last = (await chat.read()).turns.at(-1);
  if (last === undefined || answers.some(({ runId }) => runId !== chat.runId(last)))
    throw new RunError("gate_closed", "the approval is not of this chat's last reply. Load the chat's messages again.");
  for (const { runId, ...verdict } of answers) {
    const receipt = await decide(chat.handler.context, chat.identity, runId, verdict);
    if (receipt.outcome === "refused" && (await openGate(chat, runId, verdict, signal)))
      throw new RunError("forbidden", receipt.reason, { step: verdict.step });
  }
  return chat.runId(last);
}
