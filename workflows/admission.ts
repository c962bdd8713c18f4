import { RunError } from "../contracts/errors.js";
import { keyProblem } from "../contracts/text.js";
import type { Selector } from "../definition/step.js";
import type { Workflow } from "../definition/workflow.js";
import type { RunContext } from "./context.js";
import { evaluate } from "./evaluate.js";
import type { Execution } from "./execution/execution.js";
import type { Permit } from "./execution/permits.js";
import type { RootExecution } from "./execution/root-execution.js";
import { selectTags } from "./tags.js";

/** How a root came to begin. A checkpoint holds it. */
export interface Admission {
  at: number;
  /** Its place under `concurrency`, which it keeps until it has ended. */
  place?: Permit;
}

/** Thrown to end a run that `debounce` has skipped. */
export class Superseded {}

export const hasTenancy = ({ tags, concurrency, debounce }: Workflow): boolean =>
  (tags ?? concurrency ?? debounce) !== undefined;

/** When a workflow's work began. Its `timeoutMs` does not count the time in a queue. */
export const beganAt = (execution: Execution): number =>
  (execution.isRoot ? (execution as RootExecution).admission?.at : undefined) ?? execution.startedAt;

/** Returns the name of a semaphore. Two projects may each have a workflow of one id, so it has the task queue. */
async function keyOf(ctx: RunContext, field: "concurrency" | "debounce", selector?: Selector): Promise<string> {
  const key = selector && (await evaluate(ctx, `${field}.key`, selector));
  const problem = selector && keyProblem(`"${field}.key"`, key);
  if (problem !== undefined) throw new RunError("input_invalid", problem);
  return JSON.stringify([field, ctx.execution.host.taskQueue, ctx.workflow, key]);
}

async function queue(ctx: RunContext, root: RootExecution, { concurrency, debounce }: Workflow): Promise<Admission> {
  const { permits, run, host } = root;
  const startedAt = Date.parse(run.startedAt);
  // A run whose key is wrong fails before it has superseded any other.
  const placeKey = concurrency && (await keyOf(ctx, "concurrency", concurrency.key));
  // A retry has an old input, which must not take the place of a new one.
  if (debounce !== undefined && run.options.retryOf === undefined && !root.debounced) {
    const terms = { startedAt, debounce: { ms: debounce.ms, maxMs: debounce.maxMs } };
    const permit = await permits.acquire(ctx, await keyOf(ctx, "debounce", debounce.key), terms);
    permits.release(permit);
    if ("supersededBy" in permit.verdict) {
      root.setMetadata("superseded_by", permit.verdict.supersededBy);
      root.log("info", `skipped, since the later run ${JSON.stringify(permit.verdict.supersededBy)} goes on`);
      throw new Superseded();
    }
  }
  const onWait = (): void =>
    root.log("info", `waiting for a place, since "concurrency.limit" is ${concurrency?.limit}`);
  const terms = { startedAt, limit: concurrency?.limit };
  const place = placeKey === undefined ? undefined : await permits.acquire(ctx, placeKey, terms, onWait);
  return { at: host.now(), place };
}

/** Keeps a root `queued` until its workflow's `debounce` and `concurrency` let it begin. `ctx.scope` has its input. */
export async function admit(ctx: RunContext, workflow: Workflow): Promise<void> {
  const root = ctx.execution as RootExecution;
  if (workflow.tags !== undefined) await selectTags(ctx, root, workflow.tags);
  if (root.admission !== undefined || (workflow.concurrency ?? workflow.debounce) === undefined) return;
  root.queued = true;
  root.notify("statusChanged");
  try {
    root.admission = await queue(ctx, root, workflow);
  } finally {
    root.queued = false;
    root.notify("statusChanged");
  }
}
