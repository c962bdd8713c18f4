import type { PastRun } from "../../contracts/backtest.js";
import type { Json } from "../../contracts/json.js";
import { type RunOptions, readRunOptions } from "../../contracts/run-options.js";
import type { Run } from "../../workflows/children/protocol.js";
import type { RootExecution } from "../../workflows/execution/root-execution.js";
import { detachedRunIn, isLaunch } from "../../workflows/graphs/launch.js";
import { runLaunched } from "../../workflows/graphs/run-launched.js";
import { runRoot } from "../../workflows/run-root.js";
import { Value } from "../../workflows/value.js";
import { perdureVersion } from "../version.js";
import type { LiveBudget } from "./operations.js";

/** How to start a past run again. */
export interface Start {
  run: Run;
  work(root: RootExecution): Promise<void>;
}

function readable(options: unknown): RunOptions | undefined {
  try {
    return readRunOptions(options);
  } catch {
    return undefined;
  }
}

/** Keeps all of the old run that its code could see. Its caps, its cache and the run that it retried are left out. */
export function startOf(past: PastRun, budget?: LiveBudget): Start {
  const [input, given] = past.args;
  const launch = past.launched && isLaunch(input) ? input : undefined;
  const launched = launch?.run ?? (past.launched ? detachedRunIn(past.args) : undefined);
  const { id, workflow, startedAt, scheduledAt, keySeed } = launched ?? past;
  const options = launched?.options ?? readable(given);
  const run: Run = {
    ...{ id, workflow, startedAt, scheduledAt, keySeed, reinvocations: launched?.reinvocations },
    options: { cwd: options?.cwd, threadScope: options?.threadScope, tags: options?.tags },
    environment: { searchAttributes: false, perdureVersion },
    budget: budget && { root: "backtest", seed: "backtest", cap: budget.cap },
    follows: { journal: id },
  };
  // Options that were wrong fail the run again.
  const args = { input: () => Value.ofInput(input as Json), options: options ? undefined : given, known: [] };
  return { run, work: (root) => (launch === undefined ? runRoot(root, args) : runLaunched(root, launch)) };
}
