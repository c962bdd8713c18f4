import { randomUUID } from "node:crypto";
import { memoryLedgers } from "../../dist/activities/agents/budget/memory-ledgers.js";
import { memoryStorage } from "../../dist/storage/memory-storage.js";
import { wireHandlers } from "../../dist/worker/handlers.js";
import { createRoot } from "../../dist/worker/in-process/host.js";
import { VirtualClock } from "../../dist/worker/in-process/virtual-clock.js";
import { runSubmitted, submittedGraphWorkflow } from "../../dist/workflows/graphs/run-submitted.js";
import { projectEnvelope } from "../../dist/workflows/project-envelope.js";
import { driver } from "./fixtures.js";

/**
 * Runs a submitted graph on the in-process host in virtual time, with the real handlers, so that five minutes of
 * grace take none. `at` does something at a moment of that time, which stands still meanwhile.
 */
export function virtualGraph(graph: unknown, submitterId: string, store: any, prices = {}) {
  const id = randomUUID();
  const clock = new VirtualClock(Date.now());
  const environment = { searchAttributes: false, perdureVersion: "" };
  const config = { submitters: { jobs: store }, prices };
  const invoke = wireHandlers({
    drivers: new Map([[driver.id, driver]]),
    config,
    ledgers: memoryLedgers(memoryStorage(), clock),
  });
  const workflow = submittedGraphWorkflow([]);
  const shared: any = {
    ...{ workflow, clock, storage: memoryStorage(), executions: new Map(), observer: {} },
    invokerFor: () => (invocation: any, context: any) => clock.hold(() => invoke(invocation, context)),
  };
  const run = { id, workflow: workflow.id, startedAt: "", options: {}, environment, keySeed: id };
  const root = createRoot(shared, run);
  const input = { v: 1, graph, submitter: { store: "jobs", id: submitterId } };
  return {
    root,
    now: () => clock.now(),
    status: (): any => projectEnvelope(root),
    at: (ms: number, act: () => unknown) => new Promise((resolve) => clock.after(ms, () => resolve(clock.hold(act)))),
    async run(): Promise<any> {
      await runSubmitted(root, input, undefined);
      return projectEnvelope(root);
    },
  };
}
