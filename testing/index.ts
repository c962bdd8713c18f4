import type { BacktestReport } from "../contracts/backtest.js";
import type { Workflow } from "../definition/workflow.js";
import type { BacktestOptions } from "./backtest.js";
import type { ReplayOptions } from "./check-replay.js";
import type { TestServer, TestServerOptions } from "./test-server.js";

export type { RunVerdict } from "../contracts/backtest.js";
export type { GateAnswer, GateScript, SeenGate } from "./scripted-gates.js";
export * from "./scripted-model/index.js";
export type { ModelScript } from "./scripted-model/stand-in.js";
export { type TestRun, type TestRunOptions, testRun } from "./test-run.js";
export { type TestThreads, testThreads } from "./test-threads.js";
export type { BacktestOptions, BacktestReport, ReplayOptions, TestServer, TestServerOptions };

// These load on first use, so that a test that needs none of them does not wait for a compiler or Temporal's SDK.

/** Loads files and folders as a worker would, and returns one of their workflows, such as a manifest's. */
export async function loadWorkflow(id: string, paths: readonly string[]): Promise<Workflow> {
  return (await import("../worker/project/load-workflow.js")).loadWorkflow(id, paths);
}

/** Starts a Temporal server of its own, in memory and on a free port, with a worker and a client. */
export async function startTestServer(options: TestServerOptions): Promise<TestServer> {
  return (await import("./test-server.js")).startTestServer(options);
}

/** Replays histories against the workflows, with no server and no tool call. Throws, naming each that does not fit. */
export async function checkReplay(options: ReplayOptions): Promise<{ replayed: number }> {
  return (await import("./check-replay.js")).checkReplay(options);
}

/** Runs new code over saved runs, with no server and no call of a driver, and returns a verdict for each. */
export async function backtest(options: BacktestOptions): Promise<BacktestReport> {
  return (await import("./backtest.js")).backtest(options);
}
