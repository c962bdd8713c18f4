import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Client, Connection, type WorkflowHandle } from "@temporalio/client";
import type { Envelope, Workflow } from "perdure";
import type { WorkerOptions } from "perdure/worker";
import { afterAll, describe } from "vitest";
import { LARGE_REPLIES } from "../../dist/client/connection.js";
import { dataConverterFor, openStorage } from "../../dist/storage/index.js";
import { runInProcess } from "../../dist/worker/in-process/run-workflow.js";
import { projectEnvelope } from "../../dist/workflows/project-envelope.js";
import { beforeAllTagged, sharedServerAddress } from "./tagged.js";
import { until } from "./until.js";

/** A run as a plain client sees it: raw signals in, envelopes in wire form out. */
export interface TestRun {
  id: string;
  status(): Promise<Envelope<any>>;
  /** The final envelope, however the run ends. */
  result(): Promise<Envelope<any>>;
  approve(decision: unknown): Promise<void>;
  resume(event: unknown): Promise<void>;
  cancel(): Promise<void>;
  until(holds: (envelope: Envelope<any>) => unknown): Promise<Envelope<any>>;
  /** Waits until exactly the gates at these paths are open. */
  gates(...paths: string[]): Promise<Envelope<any>>;
}

export interface TestHost<Run = TestRun> {
  name: string;
  start(workflow: Workflow | string, input?: unknown, options?: object): Promise<Run>;
  run(workflow: Workflow | string, input?: unknown, options?: object): Promise<Envelope<any>>;
}

function withWaits<Run extends Omit<TestRun, "until" | "gates">>(run: Run): Run & TestRun {
  const open = (envelope: Envelope) => envelope.metadata.pending?.map(({ step }) => step).sort();
  return {
    ...run,
    until: (holds) => until(run.status, holds),
    gates: (...paths) => until(run.status, (envelope) => String(open(envelope)) === String(paths.toSorted())),
  };
}

export function inProcessHost(args: object = {}): TestHost {
  const start = async (workflow: any, input?: unknown, options?: object) => {
    const controller = new AbortController();
    let root: any;
    const seams = { gates() {}, onRoot: (execution: unknown) => (root = execution) };
    const ended = runInProcess({ workflow, input, signal: controller.signal, ...args, ...options }, seams).catch(
      (error) => {
        if (error.envelope === undefined) throw error;
        return error;
      },
    );
    if (root === undefined) await ended;
    return withWaits({
      id: root.run.id,
      status: async () => projectEnvelope(root),
      result: async () => (await ended).envelope,
      approve: async (decision) => void root.receiveAnswer("approval", decision),
      resume: async (event) => void root.receiveAnswer("suspend", event),
      cancel: async () => controller.abort(),
    });
  };
  return { name: "in-process", start, run: async (...given) => (await start(...given)).result() };
}

export function temporalRun(handle: WorkflowHandle) {
  return withWaits({
    id: handle.workflowId,
    handle,
    status: () => handle.query<Envelope>("result"),
    result: (): Promise<Envelope<any>> =>
      handle.result().catch((error) => error.cause?.details?.[0] ?? handle.query("result")),
    approve: (decision) => handle.signal("approve", decision),
    resume: (event) => handle.signal("resume", event),
    cancel: async () => void (await handle.cancel()),
  });
}

/** A client, a task queue and a home on the shared server, for one test file. It starts no worker. */
export function temporalServer() {
  const address = sharedServerAddress();
  const taskQueue = `test-${randomUUID()}`;
  const home = mkdtempSync(join(tmpdir(), "perdure-test-"));
  const connection = Connection.lazy({ address, channelArgs: LARGE_REPLIES });
  const client = new Client({ connection, dataConverter: dataConverterFor(openStorage({ home })) });
  afterAll(async () => {
    await connection.close();
    rmSync(home, { recursive: true, force: true });
  });
  const start = async (workflow: Workflow | string, input?: unknown, options?: object) => {
    const type = typeof workflow === "string" ? workflow : workflow.id;
    const args = options === undefined ? (input === undefined ? [] : [input]) : [input, options];
    return temporalRun(await client.workflow.start(type, { taskQueue, workflowId: `${type}-${randomUUID()}`, args }));
  };
  const run = async (...given: Parameters<typeof start>) => (await start(...given)).result();
  return { name: "Temporal", address, taskQueue, home, client, start, run };
}

/** {@link temporalServer}, with a worker in this process that serves `paths` while the file's Temporal tests run. */
export function temporalHost(paths: string | string[], options: Partial<WorkerOptions> = {}) {
  const server = temporalServer();
  const { address, taskQueue, home } = server;
  beforeAllTagged("temporal", async () => {
    // Loading the worker takes a second, which tests of the in-process host alone are spared.
    const { createWorker } = await import("perdure/worker");
    const worker = await createWorker({ paths: [paths].flat(), connection: { address }, taskQueue, home, ...options });
    const running = worker.run();
    return async () => {
      worker.shutdown();
      await running;
    };
  });
  return server;
}

/** Declares the same tests once for each host, and tags those that run on Temporal. */
export function describeHosts(
  { hosts, concurrent = false }: { hosts: TestHost[]; concurrent?: boolean },
  declare: (host: TestHost) => void,
) {
  for (const host of hosts) {
    const tags = host.name === "Temporal" ? ["temporal"] : [];
    describe(`on the ${host.name} host`, { tags, concurrent }, () => declare(host));
  }
}

export const outputOf = (envelope: Envelope<any>) => {
  if (envelope.status !== "succeeded") throw new Error(`the run is ${envelope.status}: ${envelope.error.message}`);
  return envelope.outputs.result;
};

export const statusesOf = (envelope: Envelope) =>
  Object.fromEntries(envelope.steps.map(({ id, status }) => [id, status]));
