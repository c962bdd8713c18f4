import { readPastRun } from "../client/backtest/read-past-run.js";
import { savedRuns } from "../client/backtest/saved-runs.js";
import type { BacktestReport } from "../contracts/backtest.js";
import { RunError } from "../contracts/errors.js";
import { amount, anything, checkOptions, flag, listOf, name, required } from "../contracts/rules.js";
import type { Workflow } from "../definition/workflow.js";
import { backtestRuns, loadWorkflows } from "../worker/backtest/backtest-runs.js";
import { type Config, checkConfig } from "../worker/config.js";

export interface BacktestOptions {
  /** Files and folders that hold the new code of the workflows. Give these, or `workflows`. */
  paths?: readonly string[];
  workflows?: readonly Workflow[];
  /** A folder that `perdure backtest --save` has written. */
  histories: string;
  /** The ids of the runs to test. Default: all in the folder. */
  runs?: readonly string[];
  /** Really asks the agent steps that differ. It needs `maxCostUsd`. */
  liveAgents?: boolean;
  /** The most that the whole backtest may spend. */
  maxCostUsd?: number;
  /** The codecs that the histories were written with, and for live agents the adapters. `perdure.config.ts` is not read. */
  config?: Config;
}

const rules = {
  ...{ paths: listOf(name), workflows: listOf(anything), histories: required(name), runs: listOf(name) },
  ...{ liveAgents: flag, maxCostUsd: amount, config: anything },
};

export async function backtest(options: BacktestOptions): Promise<BacktestReport> {
  checkOptions("the backtest's options", options, rules);
  const { paths, histories, liveAgents = false, maxCostUsd } = options;
  if ((paths === undefined) === (options.workflows === undefined))
    throw new RunError("input_invalid", 'a backtest needs the new code: give either "paths" or "workflows"');
  if (liveAgents !== (maxCostUsd !== undefined))
    throw new RunError("input_invalid", '"liveAgents" and "maxCostUsd" go together: give both, or neither');
  const config = checkConfig(options.config ?? {}, "the backtest's `config`");
  const workflows = options.workflows ?? (await loadWorkflows(paths ?? []));
  const { runIds, source } = await savedRuns(histories, config);
  const chosen = options.runs ?? runIds;
  if (chosen.length === 0) throw new RunError("input_invalid", `there is no run to test in ${histories}`);
  const read = (runId: string): ReturnType<typeof readPastRun> => readPastRun(source, runId);
  return backtestRuns(chosen, { workflows, config, maxCostUsd, read, storage: source.storage });
}
