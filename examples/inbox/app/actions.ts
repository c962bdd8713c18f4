"use server";

import { redirect } from "next/navigation";
import type { refund } from "../workflows/refund";
import { client } from "./client";
import { currentUser } from "./current-user";

function showInbox(notice: string): never {
  redirect(`/?${new URLSearchParams({ notice })}`);
}

/** The workflow is imported as a type: its input is checked here, and its driver stays out of the app. */
export async function requestRefund(form: FormData): Promise<void> {
  const order = String(form.get("order"));
  const input = { order, dollars: Number(form.get("dollars")) };
  // With the order in its id, a second click makes no second run.
  const { runId, created } = await client.start<typeof refund>("refund", input, { id: `refund-${order}` });
  showInbox(created ? `Started ${runId}.` : `${runId} was requested before.`);
}

export async function decide(runId: string, step: string, form: FormData): Promise<void> {
  const approved = form.get("decision") === "approve";
  const note = String(form.get("note") ?? "") || undefined;
  const delivery = await client.approve(runId, { approved, step, note, who: await currentUser() });
  if ("needed" in delivery) showInbox(`Counted. ${runId} needs ${delivery.needed} more.`);
  if (delivery.outcome === "taken") showInbox(`${approved ? "Approved" : "Rejected"} ${runId}.`);
  showInbox(`The decision was ${delivery.outcome}${"reason" in delivery ? `: ${delivery.reason}` : ""}.`);
}
