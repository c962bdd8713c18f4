// @module-tag temporal
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { NativeConnection, Worker } from "@temporalio/worker";
import { createWorker } from "perdure/worker";
import { expect, onTestFinished, test } from "vitest";
import { call, client, cliFile, eventually, imports, outputOf, project, toolAndDriver, transform } from "./projects.js";

const driversOnly = { "t.driver.ts": imports + toolAndDriver("t", "() => 1") };

test("a project with no workflow is refused, unless it has drivers for a task queue of their own", async () => {
  await expect(createWorker(project({ "a.ts": "export const a = 1;" }).options)).rejects.toThrow(
    /no workflow found.*Export one/,
  );
  await expect(createWorker({ ...project(driversOnly).options, taskQueue: "perdure" })).rejects.toThrow(
    /drivers alone/,
  );
});

test("an option that Perdure sets itself is refused", async () => {
  await expect(createWorker({ ...project().options, activities: {} })).rejects.toThrow(/sets `activities` itself/);
});

test("a server that does not answer, or lacks the namespace, is named", async () => {
  const { options } = project(driversOnly);
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const address = `127.0.0.1:${listener.address().port}`;
  await once(listener.close(), "close");
  await expect(createWorker({ ...options, connection: { address } })).rejects.toThrow(
    `no Temporal server answers at ${address}`,
  );
  await expect(createWorker({ ...options, namespace: "nowhere" })).rejects.toThrow(/no namespace "nowhere"/);
});

test("a worker can be shut down before it runs, and twice", async () => {
  const worker = await createWorker(project(driversOnly).options);
  worker.shutdown();
  worker.shutdown();
  await expect(worker.run()).resolves.toBeUndefined();
});

test("a run started before any worker, or by a plain workflow, reaches a tool on another task queue", async () => {
  const special = project({ "gpu.driver.ts": imports + toolAndDriver("gpu", '({ input }) => input + " there"') });
  const tool = toolAndDriver("gpu", '() => "here"', `taskQueue: "${special.options.taskQueue}"`);
  const app = project({ "flow.ts": `${imports}${tool}\nexport default { id: "flow", steps: [${call("gpu")}] };` });
  const early = await app.start("flow", "early");

  const [main, other] = [await createWorker(app.options), await createWorker(special.options)];
  const connection = await NativeConnection.connect(app.options.connection);
  const taskQueue = `${app.options.taskQueue}-plain`;
  const workflowsPath = new URL("plain-workflows.ts", import.meta.url).pathname;
  // Reading the SDK's source maps is most of the time that this bundle takes.
  const webpackConfigHook = (config) => ({
    ...config,
    module: { ...config.module, rules: config.module.rules.slice(1) },
  });
  const bundlerOptions = { webpackConfigHook };
  const plain = await Worker.create({ connection, taskQueue, workflowsPath, bundlerOptions });
  onTestFinished(() => connection.close());

  const results = async () => [
    await outputOf(early),
    await client.workflow.execute("callPerdure", { taskQueue, workflowId: taskQueue, args: [app.options.taskQueue] }),
  ];
  expect(await main.runUntil(other.runUntil(plain.runUntil(results)))).toEqual(["early there", "child there"]);
});

test("SIGTERM lets a call in flight end, and the worker says nothing of a run that fails", async () => {
  const wait = `async ({ input }) => {
    appendFileSync(input + ".log", "called\\n");
    while (!existsSync(input)) await new Promise((resolve) => setTimeout(resolve, 50));
    return "done";
  }`;
  const app = project({
    "flow.ts": `${imports}import { appendFileSync, existsSync } from "node:fs";${toolAndDriver("wait", wait)}
      export default { id: "flow", steps: [${call("wait")}] };
      export const failing = ${transform("failing", '() => { throw new Error("expected"); }')};`,
  });
  const child = spawn(process.execPath, [cliFile, "worker", "flow.ts"], { cwd: app.folder, env: app.env });
  onTestFinished(() => child.kill("SIGKILL"));
  let stderr = "";
  child.stderr.on("data", (data) => {
    stderr += data;
  });
  await expect(app.run("failing")).rejects.toThrow();
  const run = await app.start("flow", app.path("go"));
  await eventually(() => existsSync(app.path("go.log"))).toBe(true);

  child.kill("SIGTERM");
  const exited = once(child, "exit");
  app.write({ go: "" });
  expect(await exited).toEqual([0, null]);
  expect(stderr).not.toMatch(/warn|webpack|expected/i);

  expect(await (await createWorker(app.options)).runUntil(outputOf(run))).toBe("done");
  expect(readFileSync(app.path("go.log"), "utf8")).toBe("called\n");
});
