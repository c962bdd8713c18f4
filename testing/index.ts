import type { ReplayOptions } from "./check-replay.js";
import type { TestServer, TestServerOptions } from "./test-server.js";

export type { GateAnswer, GateScript, SeenGate } from "./scripted-gates.js";
export { type TestRun, type TestRunOptions, testRun } from "./test-run.js";
export type { ReplayOptions, TestServer, TestServerOptions };

// These two load on first use, so that a test with no server does not wait for Temporal's SDK.

/** Starts a Temporal server of its own, in memory and on a free port, with a worker and a client. */
export async function startTestServer(options: TestServerOptions): Promise<TestServer> {
  return (await import("./test-server.js")).startTestServer(options);
}

/** Replays histories against the workflows, with no server and no tool call. Throws, naming each that does not fit. */
export async function checkReplay(options: ReplayOptions): Promise<{ replayed: number }> {
  return (await import("./check-replay.js")).checkReplay(options);
}
