import {
  ApplicationFailure,
  allHandlersFinished,
  CancelledFailure,
  condition,
  upsertMemo,
  workflowInfo,
} from "@temporalio/workflow";
import type { Envelope } from "../../contracts/envelope.js";
import { SUBMITTED_GRAPH } from "../../contracts/graphs/submission.js";
import type { Json } from "../../contracts/json.js";
import { decodeValue } from "../../contracts/values.js";
import { wire } from "../../contracts/wire.js";
import type { Workflow } from "../../definition/workflow.js";
import { type ChildArgs, isChildArgs, type Run } from "../children/protocol.js";
import { runAsChild } from "../children/run-as-child.js";
import { rootContext } from "../context.js";
import { Execution } from "../execution.js";
import { isLaunch, type Launch } from "../graphs/launch.js";
import { runLaunched } from "../graphs/run-launched.js";
import { runSubmitted, submittedGraphWorkflow } from "../graphs/run-submitted.js";
import { projectEnvelope } from "../project-envelope.js";
import { runRoot } from "../run-root.js";
import { readEnvironment } from "./environment.js";
import { TemporalHost } from "./host.js";
import { listen } from "./listen.js";
import { Publisher } from "./publish.js";
import { systemWorkflows } from "./system-workflows.js";

/** The bundle's `default` export, to which Temporal's worker sends every workflow type. */
export function createEntry(workflows: readonly Workflow[]): (...args: unknown[]) => Promise<unknown> {
  return (...args) => {
    const { workflowType, parent } = workflowInfo();
    const system = systemWorkflows.get(workflowType);
    if (system !== undefined) return system(...(args as never[]));

    const task = parent !== undefined && isChildArgs(args[0]) ? args[0] : undefined;
    const launch = parent !== undefined && isLaunch(args[0]) ? args[0] : undefined;
    const run = (task ?? launch)?.run ?? describeRun();
    const host = new TemporalHost();
    const execution = new Execution(
      host,
      run,
      run.workflow === SUBMITTED_GRAPH
        ? submittedGraphWorkflow(workflows)
        : workflows.find(({ id }) => id === run.workflow),
      task?.lineage,
    );
    const publisher = new Publisher(execution);
    host.changed = () => publisher.soon();
    listen(execution);

    return host.scopes.shielded(async () => {
      let envelope: Envelope;
      if (task !== undefined) envelope = await asChild(execution, task);
      else envelope = await (launch === undefined ? asRoot(execution, args, workflows) : asLaunched(execution, launch));
      publisher.now();
      await execution.beforeClose?.();
      await condition(() => execution.outbox.empty && allHandlersFinished());
      return close(execution, envelope);
    });
  };
}

function describeRun(): Run {
  const { workflowId, workflowType, firstExecutionRunId, startTime, searchAttributes } = workflowInfo();
  const [scheduledAt] = searchAttributes.TemporalScheduledStartTime ?? [];
  return {
    id: workflowId,
    workflow: workflowType,
    startedAt: startTime.toISOString(),
    scheduledAt: scheduledAt === undefined ? undefined : new Date(scheduledAt as Date).toISOString(),
    options: {},
    environment: readEnvironment(),
    keySeed: firstExecutionRunId,
  };
}

async function asRoot(
  execution: Execution,
  [input, options]: unknown[],
  workflows: readonly Workflow[],
): Promise<Envelope> {
  const ctx = rootContext(execution);
  execution.changed();
  await (execution.run.workflow === SUBMITTED_GRAPH ? runSubmitted : runRoot)(ctx, {
    input: () => decodeValue(input as Json),
    options,
    known: workflows.map(({ id }) => id),
  });
  return projectEnvelope(execution);
}

async function asLaunched(execution: Execution, launch: Launch): Promise<Envelope> {
  await runLaunched(execution, launch);
  return projectEnvelope(execution);
}

async function asChild(execution: Execution, task: ChildArgs): Promise<Envelope> {
  const result = await runAsChild(execution, task);
  if (result.outcome.status === "cancelled")
    execution.tellParent({ type: "result", from: execution.host.runId, result });
  return result;
}

/** Ends the workflow in the way that Temporal has for how the run ended. */
function close(execution: Execution, envelope: Envelope): Envelope {
  const { status, error } = execution.ending ?? {};
  if (status === "cancelled") {
    upsertMemo({ [wire.envelopeMemo]: projectEnvelope(execution, "memo") });
    throw new CancelledFailure(execution.cancelReason ?? "the run was cancelled");
  }
  if (error === undefined) return envelope;
  const failure = ApplicationFailure.nonRetryable(error.message, error.code, envelope);
  // The interpreter's own stack says nothing of the user's workflow.
  failure.stack = "";
  throw failure;
}
