import { randomUUID } from "node:crypto";
import { WorkflowExecutionAlreadyStartedError } from "@temporalio/client";
import { RunError } from "../contracts/errors.js";
import type { Answer, Receipt, ResumeEvent } from "../contracts/gates.js";
import { isRecord } from "../contracts/json.js";
import type { RunOptions } from "../contracts/run-options.js";
import { describeValue } from "../contracts/text.js";
import { internalWire, wire } from "../contracts/wire.js";
import { answer, type Delivery, encodeAnswer, UNANSWERED } from "./answer.js";
import { askWorker } from "./ask-worker.js";
import { checkId, checkStartable } from "./check-arguments.js";
import type { ClientContext } from "./context.js";
import { type DescribedRun, describeRun } from "./describe-run.js";
import { requireRunOf, startRequest } from "./start.js";

/** The run to start if the event's has not been. Its input and options are not used if it has. */
export interface OrStart extends RunOptions {
  workflow: string;
  input?: unknown;
}

export interface ResumeOptions extends Omit<ResumeEvent, "payload"> {
  payload?: unknown;
  /** Starts the run if there is none with that id, and delivers the event, atomically. */
  orStart?: OrStart;
}

/** With `orStart`, `created` says whether this call has started the run. */
export type Resumed = Delivery & { created?: boolean };

function ifUnknown(error: unknown): undefined {
  if (RunError.is(error) && error.code === "unknown_run") return undefined;
  throw error;
}

/** Sends an event, and says what became of it. */
export async function resume(context: ClientContext, runId: string, given: ResumeOptions): Promise<Resumed> {
  if (!isRecord(given)) return answer(context, runId, "suspend", given);
  const { orStart, ...event } = given;
  if (orStart === undefined) return answer(context, runId, "suspend", event);
  if (typeof orStart?.workflow !== "string") {
    const got = describeValue(isRecord(orStart) ? orStart.workflow : orStart);
    throw new RunError("input_invalid", `"orStart" must name a workflow, as in { workflow, input }, but got ${got}`);
  }
  checkStartable(orStart.workflow);
  checkId("a run's id", runId);
  // Temporal holds these as UTF-8, and gives them back so.
  return resumeOrStart(context, runId.toWellFormed(), event, { ...orStart, workflow: orStart.workflow.toWellFormed() });
}

async function resumeOrStart(
  context: ClientContext,
  runId: string,
  event: ResumeOptions,
  { workflow, input, ...runOptions }: OrStart,
): Promise<Resumed> {
  const { kind: _, ...sent } = encodeAnswer("suspend", event) as Answer & { kind: "suspend" };
  const starter = randomUUID();
  const request = await startRequest(context, input, runOptions, { memo: { [internalWire.starterMemo]: starter } });
  const resumeExisting = async (run: DescribedRun): Promise<Resumed> => {
    requireRunOf(workflow, run);
    return { ...(await answer(context, runId, "suspend", event)), created: false };
  };

  // Temporal would signal whichever workflow has the id, so its type is looked at first.
  const existing = await describeRun(context, runId).catch(ifUnknown);
  if (existing !== undefined) return resumeExisting(existing);
  try {
    await context.temporal.workflow.signalWithStart(workflow, {
      ...request,
      workflowId: runId,
      workflowIdReusePolicy: "REJECT_DUPLICATE",
      signal: wire.resume,
      signalArgs: [sent],
    });
  } catch (error) {
    // Another caller has started the run since, and it has closed.
    if (error instanceof WorkflowExecutionAlreadyStartedError) return resumeExisting(await describeRun(context, runId));
    throw error;
  }
  const run = await describeRun(context, runId);
  requireRunOf(workflow, run);
  const created = run.memo?.[internalWire.starterMemo] === starter;
  return { ...(await receiptOf(context, run, sent.id as string)), created };
}

/** A signal has no reply, so the run is asked. One that started on an older bundle does not know the query. */
async function receiptOf(context: ClientContext, run: DescribedRun, eventId: string): Promise<Delivery> {
  const query = { name: internalWire.receipt, args: [eventId] };
  const reply = await askWorker<Receipt | null>(context, run, query).catch(ifUnknown);
  if (reply?.unanswered !== undefined) return { outcome: "queued", reason: UNANSWERED[reply.unanswered] };
  return reply?.value ?? { outcome: "queued", reason: "the run has not said what became of it" };
}
