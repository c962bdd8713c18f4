import {
  ApplicationFailure,
  allHandlersFinished,
  CancelledFailure,
  condition,
  patched,
  upsertMemo,
  workflowInfo,
} from "@temporalio/workflow";
import { ledgerWire } from "../../contracts/agents/budget.js";
import type { LedgerState } from "../../contracts/agents/ledger.js";
import { BUDGET_OWNER } from "../../contracts/agents/named-budget.js";
import { THREAD_EDIT, type ThreadEdit } from "../../contracts/agents/thread.js";
import { checkpointIn } from "../../contracts/checkpoint.js";
import type { Envelope } from "../../contracts/envelope.js";
import type { Environment } from "../../contracts/environment.js";
import { SUBMITTED_GRAPH } from "../../contracts/graphs/submission.js";
import type { Json } from "../../contracts/json.js";
import type { ZodConverters } from "../../contracts/json-schema/describe.js";
import { type LimiterState, limiterWire } from "../../contracts/limiter.js";
import { semaphoreWire } from "../../contracts/semaphore.js";
import { type PlanArgs, upgradeWire } from "../../contracts/upgrade.js";
import { wire } from "../../contracts/wire.js";
import { findWorkflow } from "../../definition/find-workflow.js";
import type { Workflow } from "../../definition/workflow.js";
import { isChildArgs, type Run } from "../children/protocol.js";
import { runAsChild } from "../children/run-as-child.js";
import { rootContext } from "../context.js";
import { ChildExecution } from "../execution/child-execution.js";
import type { Execution } from "../execution/execution.js";
import { RootExecution } from "../execution/root-execution.js";
import { detachedRunIn, isLaunch } from "../graphs/launch.js";
import { runLaunched } from "../graphs/run-launched.js";
import { runSubmitted, submittedGraphWorkflow } from "../graphs/run-submitted.js";
import { projectEnvelope } from "../project-envelope.js";
import { runRoot } from "../run-root.js";
import { editThread } from "../threads/edit-thread.js";
import { arrive, settleIn } from "../upgrade/arrival.js";
import { Leftovers } from "../upgrade/leftovers.js";
import { Value } from "../value.js";
import { budgetWorkflow } from "./budget.js";
import { continueAsNewWhenDue, type TemporalCheckpoint } from "./continue-as-new.js";
import { givenEnvironment } from "./environment.js";
import { TemporalHost } from "./host.js";
import { type LedgerArgs, LedgerOwner, ledgerWorkflow } from "./ledger.js";
import { limiterWorkflow } from "./limiter.js";
import { listen } from "./listen.js";
import { waitForOwnProject } from "./other-project.js";
import { planWorkflow } from "./plan.js";
import { PlanningHost } from "./planning-host.js";
import { Publisher } from "./publish.js";
import { offerRecent } from "./recent.js";
import { type SemaphoreArgs, semaphoreWorkflow } from "./semaphore.js";
import { reportToWorker } from "./telemetry.js";

/** Returns the bundle's `default` export: the one function to which Temporal's worker sends every workflow type. */
export function createEntry(
  workflows: readonly Workflow[],
  zodConverters?: ZodConverters,
): (...args: unknown[]) => Promise<unknown> {
  const definitionOf = ({ workflow }: Run): Workflow | undefined =>
    workflow === SUBMITTED_GRAPH ? submittedGraphWorkflow(workflows) : findWorkflow(workflows, workflow);

  return (...args) => {
    const { workflowType, parent, continuedFromExecutionRunId } = workflowInfo();
    // Perdure's own machinery. Each of these types begins with `internalWire.systemPrefix`.
    if (workflowType === ledgerWire.type) return ledgerWorkflow(...(args as LedgerArgs));
    if (workflowType === BUDGET_OWNER) return budgetWorkflow(args[0] as string, args[1] as LedgerState | undefined);
    if (workflowType === limiterWire.type) return limiterWorkflow(args[0] as LimiterState | undefined);
    if (workflowType === semaphoreWire.type) return semaphoreWorkflow(...(args as SemaphoreArgs));

    const [input, options] = args;
    const isPlan = workflowType === upgradeWire.plan || (isChildArgs(input) && input.run?.plan !== undefined);
    const known = workflows.map(({ id }) => id);
    const host = new (isPlan ? PlanningHost : TemporalHost)(
      (given) => findWorkflow(workflows, given.id.toWellFormed()) === given,
      zodConverters,
    );
    if (workflowType === THREAD_EDIT) {
      const editor = new RootExecution(host, describeRun(), undefined);
      listen(editor, host);
      return host.scopes.shielded(() => editThread(rootContext(editor), { ...(input as ThreadEdit) }));
    }
    if (workflowType === upgradeWire.plan) {
      const environment = { ...readEnvironment(), searchAttributes: false };
      return planWorkflow(host, input as PlanArgs, { environment, definitionOf, known });
    }
    if (parent !== undefined && isChildArgs(input)) {
      const child = new ChildExecution(host, input, definitionOf(input.run));
      return serve(host, child, async () => {
        const result = await runAsChild(child);
        if (result.outcome.status === "cancelled") child.tellParent({ type: "result", from: host.runId, result });
        return result;
      });
    }

    const launch = parent !== undefined && isLaunch(input) ? input : undefined;
    const checkpoint = checkpointIn<TemporalCheckpoint>(args, continuedFromExecutionRunId);
    const given = checkpoint?.run ?? launch?.run ?? (parent && detachedRunIn(args)) ?? describeRun();
    const { position, upgrade } = checkpoint ?? {};
    const run = upgrade === undefined ? given : { ...given, environment: readEnvironment() };
    const root = new RootExecution(host, run, definitionOf(run));
    if (checkpoint && upgrade) arrive(root, checkpoint, upgrade, given.environment.bundleVersion);
    else if (checkpoint) root.restore(checkpoint.state);
    const work = async (): Promise<Envelope> => {
      if (parent === undefined && root.definition === undefined) await waitForOwnProject();
      if (upgrade !== undefined) await settleIn(root, upgrade);
      const from = { position, upgraded: upgrade !== undefined };
      if (launch !== undefined) await runLaunched(root, launch, from);
      else if (run.workflow === SUBMITTED_GRAPH) await runSubmitted(root, input as Json, options);
      else await runRoot(root, { input: () => Value.ofInput(input as Json), options, known, ...from });
      return projectEnvelope(root);
    };
    const ledger = new LedgerOwner(root, checkpoint?.ledger);
    return Promise.race([continueAsNewWhenDue(host, root, ledger, args, checkpoint), serve(host, root, work, ledger)]);
  };
}

/** Connects an execution to Temporal, does its work, and closes the workflow once all that it has to send is sent. */
function serve(
  host: TemporalHost,
  execution: Execution,
  work: () => Promise<Envelope>,
  ledger?: LedgerOwner,
): Promise<Envelope> {
  host.run = execution.run;
  const publisher = new Publisher(execution);
  if (execution.follower !== undefined) execution.observers.push(new Leftovers(execution));
  execution.observers.push(publisher);
  offerRecent(execution);
  if (execution.planner === undefined) reportToWorker(execution);
  listen(execution, host);
  return host.scopes.shielded(async () => {
    const envelope = await work();
    publisher.publish();
    await ledger?.handOver();
    await condition(() => execution.outbox.empty && allHandlersFinished());
    return close(execution, envelope);
  });
}

/**
 * Returns a root's environment, which its children inherit. Whether the run upserts search attributes must be the same
 * on replay, even on a worker that knows better. So when they are missing, which is rare, a patch marker records that.
 */
function readEnvironment(): Environment {
  const { searchAttributes = false, perdureVersion = "", bundleVersion } = givenEnvironment() ?? {};
  const absent = (workflowInfo().unsafe.isReplaying || !searchAttributes) && patched("perdure-no-search-attributes");
  return { searchAttributes: !absent, perdureVersion, bundleVersion };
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

/** Ends the workflow in the way that Temporal has for how the run ended. */
function close(execution: Execution, envelope: Envelope): Envelope {
  const { ending, cancelReason } = execution.lifecycle;
  const { status, error } = ending ?? {};
  if (status === "cancelled") {
    upsertMemo({ [wire.envelopeMemo]: projectEnvelope(execution, "memo") });
    throw new CancelledFailure(cancelReason ?? "the run was cancelled");
  }
  if (error === undefined) return envelope;
  const failure = ApplicationFailure.nonRetryable(error.message, error.code, envelope);
  // The interpreter's own stack says nothing of the user's workflow.
  failure.stack = "";
  throw failure;
}
