import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { WorkflowFailedError } from "@temporalio/client";
import { ApplicationFailure } from "@temporalio/common";
import { messageOf, RunError } from "../../contracts/errors.js";
import { fitId } from "../../contracts/paths.js";
import { type Finding, type PlanArgs, type PlanResult, upgradeWire } from "../../contracts/upgrade.js";
import { internalWire } from "../../contracts/wire.js";
import { resolveValue } from "../../storage/values.js";
import { UNANSWERED } from "../answer.js";
import { askWorker } from "../ask-worker.js";
import type { ClientContext } from "../context.js";
import { type DescribedRun, describeRun, isOpen } from "../describe-run.js";

/** A plan whose client has died is ended after this long. */
const PLAN_TIMEOUT_MS = 3_600_000;

/** Workers take a few seconds to load a version that has just been made current. */
const CHECK_MS = 15_000;

export type Walk = Omit<PlanResult, "findings"> & { findings: Finding[] };

/** Rejects once no worker serves the plan, and otherwise never settles. */
async function failIfStalled(context: ClientContext, id: string, signal: AbortSignal): Promise<never> {
  for (;;) {
    await sleep(CHECK_MS, undefined, { signal });
    const plan = await describeRun(context, id);
    const { unanswered } = isOpen(plan) ? await askWorker(context, plan, { name: internalWire.paused }) : {};
    if (unanswered !== undefined)
      throw new RunError("no_plan", `no plan can be made on the current version: ${UNANSWERED[unanswered]}`);
  }
}

function whyFailed(error: unknown): unknown {
  if (!(error instanceof WorkflowFailedError)) return error;
  const isTooOld = error.cause instanceof ApplicationFailure && error.cause.type === "unknown_workflow";
  const why = isTooOld ? "it was built by a release of Perdure from before plans" : messageOf(error.cause);
  return new RunError("no_plan", `no plan can be made on the current version: ${why}`);
}

/** Has the current version of the run's task queue walk a journal, and returns what it has found. */
export async function runPlan(context: ClientContext, run: DescribedRun, args: PlanArgs): Promise<Walk> {
  const workflowId = fitId(`${upgradeWire.plan}/${randomUUID().slice(0, 8)}/${run.workflowId}`);
  const options = { workflowId, taskQueue: run.taskQueue, args: [args], workflowExecutionTimeout: PLAN_TIMEOUT_MS };
  const handle = await context.temporal.workflow.start(upgradeWire.plan, options);
  const done = new AbortController();
  const stalled = failIfStalled(context, workflowId, AbortSignal.any([done.signal, context.closed]));
  try {
    const { findings, ...result }: PlanResult = await Promise.race([handle.result(), stalled]);
    return { ...result, findings: JSON.parse((await resolveValue(context.storage, findings.wire)) as string).findings };
  } catch (error) {
    await handle.terminate("its client has given up").catch(() => {});
    throw whyFailed(error);
  } finally {
    done.abort();
  }
}
