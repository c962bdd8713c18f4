import { setTimeout as sleep } from "node:timers/promises";
import { runWorkflow } from "perdure";
import { buildWorkflow } from "./project/workflows.mjs";

const POLL_MS = 700;
const ENDED = ["succeeded", "failed", "cancelled", "budget_exceeded", "interrupted"];

/** What must not depend on the host, nor on any fault. */
const essence = ({ status, error, metadata }, output) => ({
  status,
  output,
  // A lost call is charged its reservation, so the cap may be met at another step.
  error: status === "budget_exceeded" ? [error.code] : [error.code, error.data?.step, error.message],
  undone: metadata.compensation?.undone.toSorted(),
  notUndone: metadata.compensation?.failed,
});

/** The gate at which the loser of a race stays, given the one at which its winner waits to start. */
const stuckBeside = (start) => start.replace(/wins\/start$/, "loses/stuck");

/** The decision that a gate needs next. A quorum has Ann's approval, and then Bo's decision. */
function decisionAt({ prompt, quorum }, approvedBy = []) {
  if (quorum === undefined) return { approved: prompt !== "reject" };
  return approvedBy.length === 0 ? { approved: true, who: "ann" } : { approved: prompt === "agree", who: "bo" };
}

/** Runs a workflow on the in-process host, with no fault. */
export async function runUndisturbed(shape, resume = () => 7) {
  const cancel = new AbortController();
  const stuck = new Set();
  async function approve(gate) {
    const { step, prompt, approvedBy } = gate;
    if (prompt === "cancel") return new Promise(() => cancel.abort());
    if (prompt === "stuck") return new Promise(() => stuck.add(step));
    while (prompt === "start" && !stuck.has(stuckBeside(step))) await sleep(20);
    return decisionAt(gate, approvedBy);
  }
  const { envelope, output } = await runWorkflow({
    workflow: buildWorkflow(shape),
    input: 1,
    ...shape.options,
    signal: cancel.signal,
    approve,
    resume,
  }).catch((error) => (error.envelope ? error : Promise.reject(error)));
  if (envelope.error.code === "invalid_workflow") throw new Error(envelope.error.message);
  return { id: envelope.run_id, ending: essence(envelope, output) };
}

function answer(client, id, gate) {
  const { kind, step, prompt, since, approved_by } = gate;
  if (kind === "suspend") return client.resume(id, { step, event: "go", payload: 7, id: `${step} ${since}` });
  return prompt === "cancel" ? client.cancel(id) : client.approve(id, { step, ...decisionAt(gate, approved_by) });
}

/**
 * Starts a run on Temporal and answers its gates, as a person would, until it ends or `isOverdue`.
 * An answer is sent again only if the client said that it had not gone through.
 */
export async function operate(client, shape, id, isOverdue) {
  const run = { id, shape, approvals: [], upgrades: 0, last: "it never started" };
  const gates = new Map();
  for (; !isOverdue(); await sleep(POLL_MS)) {
    try {
      if (!run.started) await client.start(shape.id, 1, { id, ...shape.options });
      run.started = true;
      const envelope = await client.status(id);
      const { status, outputs, metadata } = envelope;
      run.upgrades = metadata.upgrades?.length ?? run.upgrades;
      if (ENDED.includes(status)) return { ...run, ending: essence(envelope, outputs.result) };
      run.last = `${status} at ${envelope.steps.filter((step) => step.status === "running").map((step) => step.id)}`;

      for (const gate of metadata.pending ?? []) {
        const name = `${gate.step} ${gate.since} ${gate.approved_by}`;
        const isEarly =
          gate.prompt === "start" && !metadata.pending.some(({ step }) => step === stuckBeside(gate.step));
        if (isEarly || gate.prompt === "stuck") continue;
        if (gates.get(name) === "answered" || gate.on?.includes("tick")) continue;
        if (!gates.has(name) && gate.reason === "outcome_unknown")
          run.approvals.push({ step: gate.step, at: Date.now() });
        gates.set(name, "seen");
        if ((await answer(client, id, gate)).outcome !== "refused") gates.set(name, "answered");
      }
    } catch (error) {
      run.last = `the client failed: ${error.message}`;
    }
  }
  return run;
}
