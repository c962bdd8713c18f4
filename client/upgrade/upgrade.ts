import { setTimeout as sleep } from "node:timers/promises";
import type { RunError } from "../../contracts/errors.js";
import { withoutIndexes } from "../../contracts/paths.js";
import { checkOptions, duration, flag, listOf, name } from "../../contracts/rules.js";
import { listChoices } from "../../contracts/text.js";
import type { ClientContext } from "../context.js";
import { type DescribedRun, describeRoot, describeRun, firstHistoryOf, isOpen } from "../describe-run.js";
import { grouped, type Plan, type Risk } from "../plan/plan.js";
import { Hold } from "./hold.js";
import { type PlannedUpgrade, planUpgrade } from "./plan-upgrade.js";
import { refusal } from "./refusal.js";
import { haveMoved, isStill, rootStanding, type Standings, standingsOf } from "./standings.js";
import { versionsOf } from "./versions.js";

export interface UpgradeOptions {
  /** Only returns the plan, and leaves the run alone. */
  dryRun?: boolean;
  /** The steps whose risks you accept, each by its path, or as the plan lists it. */
  accept?: readonly string[];
  /** How long to wait for the calls of a run that is working. Default: one minute. */
  waitMs?: number;
}

export interface Upgrade {
  runId: string;
  /** `current`: the run was on the current version already, and there is no `plan`. */
  outcome: "upgraded" | "planned" | "current";
  from: string;
  to: string;
  plan?: Plan;
  /** The steps of the plan's `risks` that `accept` does not name. Only a dry run returns any. */
  unaccepted: string[];
}

const rules = { dryRun: flag, accept: listOf(name), waitMs: duration };

const DEFAULT_WAIT_MS = 60_000;
const POLL_MS = { first: 50, longest: 1_000 };

const harms: Record<Risk, string> = {
  repeats: "run again",
  restarts: "restart the turn of",
  fails: "fail at",
  drops_compensation: "drop the compensation of",
  voids_approval: "void an approval at",
};

/** Moves an open run to the current version of its task queue. [The protocol](../../contracts/upgrade.ts) says how. */
export async function upgrade(context: ClientContext, runId: string, options: UpgradeOptions = {}): Promise<Upgrade> {
  checkOptions("the upgrade's options", options, rules);
  const { dryRun, accept = [], waitMs = DEFAULT_WAIT_MS } = options;
  const pacing = new Pacing(context, runId, waitMs);
  const first = await describeRoot(context, runId, "upgraded");
  for (let run = first; ; run = await describeRun(context, runId)) {
    if (!isOpen(run) || firstHistoryOf(run) !== firstHistoryOf(first)) throw closed(runId);
    const { from, to } = await versionsOf(context, run);
    if (from === to) return { runId, outcome: "current", from, to, unaccepted: [] };
    const standings = await standingsOf(context, run);
    requireMovable(runId, standings);
    const planned = await (dryRun ? planUpgrade(context, run, standings) : move(context, run, accept, pacing));
    if (planned !== undefined) {
      const unaccepted = [...new Set(risksLeft(planned, accept).map(({ step }) => step))];
      return {
        runId,
        outcome: dryRun ? "planned" : "upgraded",
        from,
        to: planned.version ?? to,
        plan: planned.plan,
        unaccepted,
      };
    }
    await pacing.wait();
  }
}

const closed = (runId: string): RunError =>
  refusal(runId, "closed", "it has ended. `perdure retry` runs a closed run again, on the current code.");

/** Spaces out the looks at a run that is not yet still, and refuses the upgrade once the wait is over. */
class Pacing {
  /** What the run was last seen to be busy with. */
  obstacle = "it keeps moving on";
  private readonly deadline: number;
  private pauseMs = POLL_MS.first;

  constructor(
    private readonly context: ClientContext,
    private readonly runId: string,
    private readonly waitMs: number,
  ) {
    this.deadline = Date.now() + waitMs;
  }

  async wait(): Promise<void> {
    if (Date.now() >= this.deadline)
      throw refusal(this.runId, "busy", `after ${this.waitMs} ms, ${this.obstacle}. The run goes on as it was.`);
    await sleep(this.pauseMs, undefined, { signal: this.context.closed });
    this.pauseMs = Math.min(2 * this.pauseMs, POLL_MS.longest);
  }
}

function requireMovable(runId: string, { root, all }: Standings): void {
  if (root.root.obstacle !== undefined) throw refusal(runId, "task_graph", root.root.obstacle);
  const turn = all.flatMap(({ turns }) => turns).find(({ external }) => external);
  if (turn === undefined) return;
  const why = `a coding agent's turn is open at '${turn.path}', and only the agent knows how far it has come`;
  throw refusal(runId, "coding_agent", `${why}. Upgrade the run once that step has ended.`);
}

const risksLeft = ({ risks }: PlannedUpgrade, accept: readonly string[]): Plan["risks"] =>
  grouped(risks.filter(({ step }) => !accept.includes(step) && !accept.includes(withoutIndexes(step))));

function requireAccepted(runId: string, planned: PlannedUpgrade, accept: readonly string[]): void {
  const left = risksLeft(planned, accept);
  if (left.length === 0) return;
  const would = listChoices(
    left.map(({ step, risk }) => `${harms[risk]} '${step}'`),
    10,
  );
  const steps = [...new Set(left.map(({ step }) => step))];
  throw refusal(runId, "needs_accept", `that would ${would}. To go on, accept each of those steps.`, { steps });
}

/** Returns how the run stands once its calls have ended, or `undefined` if it must be let go and held anew. */
async function whenStill(context: ClientContext, run: DescribedRun, pacing: Pacing): Promise<Standings | undefined> {
  for (; ; await pacing.wait()) {
    const standings = await standingsOf(context, run);
    requireMovable(run.workflowId, standings);
    if (isStill(standings)) return standings;
    const call = standings.all.find(({ busy }) => busy)?.busy;
    pacing.obstacle = call === undefined ? "it has not come to rest" : `the call at '${call}' has not ended`;
    if (standings.all.some(({ unwinding }) => unwinding)) {
      pacing.obstacle = "it is still undoing steps, or running a finally";
      return undefined;
    }
    if (!standings.root.held) return undefined;
  }
}

/** Waits until the root has continued as new. Returns false if it has gone on, or ended, in the same history. */
async function hasLeft(context: ClientContext, run: DescribedRun): Promise<boolean> {
  for (let pauseMs = POLL_MS.first; ; pauseMs = Math.min(2 * pauseMs, POLL_MS.longest)) {
    await sleep(pauseMs, undefined, { signal: context.closed });
    const own = await context.temporal.workflow.getHandle(run.workflowId, run.runId).describe();
    if (!isOpen(own)) return own.status.name === "CONTINUED_AS_NEW";
    // The root has taken the commit, and so leaves as soon as it has a worker.
    const standing = await rootStanding(context, run).catch(() => undefined);
    if (standing?.held === false) return false;
  }
}

/** Makes one attempt. Returns the plan that it has carried out, or `undefined` if the run must be looked at again. */
async function move(
  context: ClientContext,
  run: DescribedRun,
  accept: readonly string[],
  pacing: Pacing,
): Promise<PlannedUpgrade | undefined> {
  const { workflowId: runId } = run;
  const hold = new Hold(context, run);
  let left = false;
  try {
    const reply = await hold.take();
    if (reply === "ending") {
      const isCancelled = isOpen(await describeRun(context, runId));
      throw isCancelled ? refusal(runId, "cancelled", "it is being cancelled, or about to end") : closed(runId);
    }
    if (reply === "taken") pacing.obstacle = "another upgrade still holds it";
    // It may have taken a checkpoint, or been upgraded, since it was described.
    if (reply !== "done" || (await describeRun(context, runId)).runId !== run.runId) return undefined;
    const standings = await whenStill(context, run, pacing);
    if (standings === undefined) return undefined;
    const planned = await planUpgrade(context, run, standings);
    const after = await standingsOf(context, run);
    pacing.obstacle = "it keeps moving on";
    if (!isStill(after) || haveMoved(standings, after)) return undefined;
    requireAccepted(runId, planned, accept);
    const commit = await planned.toCommit([...accept]);
    if ((await versionsOf(context, run)).to !== planned.version) return undefined;
    left = (await hold.commit(commit)) === "done" && (await hasLeft(context, run));
    return left ? planned : undefined;
  } finally {
    if (!left) await hold.release();
  }
}
