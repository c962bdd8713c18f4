import type { RunVerdict } from "perdure/testing";
import { afterAll } from "vitest";
import { serverHistories } from "../../dist/client/backtest/history-source.js";
import { readPastRun } from "../../dist/client/backtest/read-past-run.js";
import { openContext } from "../../dist/client/context.js";
import { backtestRuns } from "../../dist/worker/backtest/backtest-runs.js";

/** Returns a function that backtests a workflow on runs of the test's server, as the command does. */
export function backtestsOn({ address, taskQueue, home }: { address: string; taskQueue: string; home: string }) {
  const context = openContext({ address, taskQueue, home });
  afterAll(() => context.close());
  const source = serverHistories(context);
  const all = (workflow: any, runIds: string[], options: object = {}) =>
    backtestRuns(runIds, {
      ...{ workflows: [workflow], config: {}, storage: context.storage, ...options },
      read: (runId) => readPastRun(source, runId),
    });
  const one = async (workflow: any, runId: string, options?: object): Promise<RunVerdict> =>
    (await all(workflow, [runId], options)).runs[0]!;
  return { all, one };
}
