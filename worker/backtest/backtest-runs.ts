import { memoryLedgers } from "../../activities/agents/budget/memory-ledgers.js";
import type { BacktestReport, PastRun, RunVerdict } from "../../contracts/backtest.js";
import { messageOf, ProjectError, RunError } from "../../contracts/errors.js";
import { NANO_PER_USD } from "../../contracts/spend.js";
import { findWorkflow } from "../../definition/find-workflow.js";
import type { Workflow } from "../../definition/workflow.js";
import { memoryStorage } from "../../storage/memory-storage.js";
import { type Storage, storageErrorIn } from "../../storage/storage.js";
import type { Config } from "../config.js";
import { type LiveBudget, scratchStorage } from "./operations.js";
import { Rerun } from "./rerun.js";
import { startOf } from "./start.js";
import { verdictOf } from "./verdict.js";

/** Only so many runs are in memory at a time. */
const RUNS_AT_ONCE = 8;

export interface BacktestPlan {
  workflows: readonly Workflow[];
  config: Config;
  /** Where the runs' values are. It is only read. */
  storage: Storage;
  read(runId: string): Promise<PastRun>;
  /** Present if agent steps that differ are really asked. */
  maxCostUsd?: number;
  /** Once it aborts, the runs that are under way are stopped, and the report has only those that had ended. */
  signal?: AbortSignal;
  onVerdict?(verdict: RunVerdict): void;
}

/** Returns the workflows that files and folders define. */
export async function loadWorkflows(paths: readonly string[]): Promise<Workflow[]> {
  const { isBuiltFolder } = await import("../project/find-files.js");
  const { loadProject } = await import("../project/load-project.js");
  const built = paths.find(isBuiltFolder);
  if (built !== undefined)
    throw new ProjectError(`${built} is a build. A backtest needs the sources that it was made of.`);
  const { workflows } = await loadProject(paths);
  if (workflows.length === 0) throw (await import("../program.js")).noWorkflowFound(paths);
  return workflows.map(({ workflow }) => workflow);
}

async function judge(past: PastRun, plan: BacktestPlan, budget?: LiveBudget): Promise<Omit<RunVerdict, "run_id">> {
  const start = startOf(past, budget);
  const found = findWorkflow(plan.workflows, start.run.workflow);
  const { code, step } = past.ended.error ?? {};
  // A start with a misspelt id has failed for want of its workflow, and would do so again.
  if (found === undefined && code === "unknown_workflow" && !step) return { verdict: "same" };
  if (found === undefined)
    return { verdict: "unreadable", reason: `the new code has no workflow ${JSON.stringify(start.run.workflow)}` };
  // Another run has taken its place before its first step, which is no doing of the code's.
  if (past.ended.status === "skipped") return { verdict: "same" };
  // A backtest has no other runs to wait for.
  const workflow = { ...found, concurrency: undefined, debounce: undefined };
  const storage = scratchStorage(plan.storage);
  const rerun = new Rerun(past, { workflow, config: plan.config, storage, budget, signal: plan.signal });
  return verdictOf(rerun, await rerun.run(start), storage);
}

/** Whether an error is about one run. Any other, such as a server that is down, would be every run's, and ends the backtest. */
function isOfOneRun(error: unknown): boolean {
  const { code = "", syscall } = error as NodeJS.ErrnoException;
  return syscall === undefined && !/^server_|_unreachable$|^unknown_namespace$/.test(code);
}

async function testRun(runId: string, plan: BacktestPlan, budget?: LiveBudget): Promise<RunVerdict> {
  let past: PastRun | undefined;
  try {
    past = await plan.read(runId);
    return { run_id: runId, workflow_id: past.workflow, ...(await judge(past, plan, budget)) };
  } catch (thrown) {
    const error = storageErrorIn(thrown) ?? thrown;
    if (!isOfOneRun(error)) throw error;
    const reason = RunError.is(error) ? error.reason : messageOf(error);
    return { run_id: runId, ...(past && { workflow_id: past.workflow }), verdict: "unreadable", reason };
  }
}

/** Runs new code over past runs, and gives each a verdict. It calls no driver, and no model unless it is given a cap. */
export async function backtestRuns(runIds: readonly string[], plan: BacktestPlan): Promise<BacktestReport> {
  const { maxCostUsd, signal, onVerdict } = plan;
  const budget: LiveBudget | undefined =
    maxCostUsd === undefined
      ? undefined
      : { ledgers: memoryLedgers(memoryStorage(), Date), cap: Math.round(maxCostUsd * NANO_PER_USD), spent: 0 };
  const runs: RunVerdict[] = [];
  const next = runIds.entries();
  const work = async (): Promise<void> => {
    for (const [index, runId] of next) {
      const verdict = await testRun(runId, plan, budget);
      if (signal?.aborted) return;
      runs[index] = verdict;
      onVerdict?.(verdict);
    }
  };
  await Promise.all(Array.from({ length: RUNS_AT_ONCE }, work));
  return { runs: runs.filter(Boolean), ...(budget && { cost_usd: budget.spent / NANO_PER_USD }) };
}
