import { setTimeout as sleep } from "node:timers/promises";
import { status as grpcStatus } from "@grpc/grpc-js";
import { describeRun } from "../client/describe-run.js";
import { grpcCause } from "../client/grpc-errors.js";
import { type Started, start } from "../client/start.js";
import { RunError } from "../contracts/errors.js";
import { listChoices } from "../contracts/text.js";
import type { Worker } from "../worker/create-worker.js";
import type { Connected } from "./connect.js";
import { UsageError } from "./exit.js";
import { noteRun } from "./follow.js";
import { note } from "./print.js";
import { attachedNotice, type RunFlags, startOptions } from "./run-flags.js";

const FIRST_POLL_TIMEOUT_MS = 30_000;

/** Starts a run on this worker's own code, or finds the earlier run that `--id` names, and returns its id. */
export async function startOrAttach(
  { server, context }: Connected,
  { workflows, version }: Worker,
  input: unknown,
  flags: RunFlags & { workflow?: string },
): Promise<string> {
  const { id } = flags;
  const earlier = id === undefined ? undefined : await context.call(() => describeRun(context, id)).catch(ifUnknown);
  if (earlier !== undefined && earlier.taskQueue !== server.taskQueue) {
    const [run, queue] = [id, earlier.taskQueue].map((name) => JSON.stringify(name));
    throw new UsageError(`the run ${run} is on the task queue ${queue}. Set PERDURE_TASK_QUEUE to that.`);
  }
  const workflow = earlier === undefined ? choose(workflows, flags.workflow) : (flags.workflow ?? earlier.type);

  // Another `perdure run` on this queue may make its own code current at any moment, so the run is pinned to ours.
  const versioningOverride = earlier === undefined && version !== undefined ? { pinnedTo: version } : undefined;
  const { runId, created } = await context.call(() =>
    retryUntilPolled(() => start(context, workflow, input, startOptions(flags), { versioningOverride })),
  );
  if (!created) note(attachedNotice(flags));
  noteRun(server, runId);
  return runId;
}

/** The server refuses to pin a run to a version until a worker has polled for it. */
async function retryUntilPolled(attempt: () => Promise<Started>): Promise<Started> {
  const deadline = Date.now() + FIRST_POLL_TIMEOUT_MS;
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (grpcCause(error)?.code !== grpcStatus.FAILED_PRECONDITION || Date.now() > deadline) throw error;
      await sleep(50);
    }
  }
}

function ifUnknown(error: unknown): undefined {
  if (RunError.is(error) && error.code === "unknown_run") return undefined;
  throw error;
}

function choose(workflows: readonly string[], asked: string | undefined): string {
  const chosen = asked ?? (workflows.length === 1 ? workflows[0] : undefined);
  if (chosen !== undefined && workflows.includes(chosen)) return chosen;
  const problem = asked === undefined ? "choose one with --workflow" : `none is ${JSON.stringify(asked)}`;
  throw new UsageError(`these files export the workflows ${listChoices(workflows)}; ${problem}.`);
}
