// @module-tag temporal
import { randomUUID } from "node:crypto";
import { createWorker } from "perdure/worker";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { openStorage } from "../../dist/storage/index.js";
import { BundleStore, versionOf } from "../../dist/worker/deploys/bundle-store.js";
import { deploy, KEPT_VERSIONS } from "../../dist/worker/deploys/deploy.js";
import { Deployment } from "../../dist/worker/deploys/deployment.js";
import { call, client, eventually, imports, outputOf, parked, project, toolAndDriver } from "./projects.js";

const step = (id) => `{ kind: "transform", id: "${id}", compute: () => "${id}" }`;
const gate = '{ kind: "approval", id: "gate", prompt: "Go on?" }';
// Its children start after the gate, and so after the deploy.
const each = (label) =>
  `{ kind: "map", id: "each", over: () => [1, 2], shardSize: 1, body: (n) => (${call("echo", `() => "${label}" + n`)}) }`;

const flow = (steps) => ({
  "flow.ts": `import { echo, echoDriver } from "./echo.driver.js";
    export default { id: "flow", steps: [${steps}], output: (b) => [Object.keys(b.steps).join(" "), b.steps.each] };`,
});
const driver = (mark) => ({ "echo.driver.ts": imports + toolAndDriver("echo", `({ input }) => input + "${mark}"`) });

const first = flow([step("a"), step("b"), gate, each("old"), step("c")]);
const second = flow([step("c"), step("added"), step("a"), gate, each("new")]);

function logged() {
  const write = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  onTestFinished(() => write.mockRestore());
  return () => write.mock.calls.map(([text]) => text).join("");
}

async function approved(run) {
  await parked(run);
  await run.signal("approve", { approved: true });
  return outputOf(run);
}

describe("deploying while a run is parked", { sequential: true }, () => {
  const app = project();
  const stepsOfNewRun = async () => (await approved(await app.start("flow")))[0];
  const listed = async (...flags) => JSON.parse((await app.perdure("versions", "--json", ...flags)).stdout);
  const versions = {};

  test("the run and its children finish as written, with the current drivers, and new runs take the new code", async () => {
    app.write({ ...first, ...driver("?") });
    const before = await createWorker(app.options);
    const old = await app.start("flow");
    await before.runUntil(parked(old));

    app.write({ ...second, ...driver("!") });
    const after = await createWorker(app.options);
    Object.assign(versions, { first: before.version.buildId, second: after.version.buildId });
    await after.runUntil(async () => {
      await eventually(listed).toMatchObject([
        { version: versions.second, state: "current", openWorkflows: 0, workflows: ["flow"] },
        { version: versions.first, state: "draining", openWorkflows: 1 },
      ]);
      const fresh = await app.start("flow");
      expect(await approved(fresh)).toEqual(["c added a gate each", ["new1!", "new2!"]]);
      expect(await approved(old)).toEqual(["a b gate each c", ["old1!", "old2!"]]);
      expect(JSON.stringify((await old.result()).provenance)).toContain(versions.first);
      expect((await fresh.query("result")).status, "a closed run still answers").toBe("succeeded");
    });
  });

  test("a worker that restarts with the old file does not roll back, and says how to", async () => {
    const log = logged();
    app.write(first);
    await (await createWorker(app.options)).runUntil(async () => {
      expect(await stepsOfNewRun()).toBe("c added a gate each");
      expect(log()).toContain(`perdure versions --use ${versions.first}`);
    });
  });

  test("a rollback reaches a running worker that has only the new file, and outlasts its restart", async () => {
    logged();
    app.write(second);
    await (await createWorker(app.options)).runUntil(async () => {
      expect(await listed("--use", versions.first.slice(0, 8))).toMatchObject([{}, { state: "current" }]);
      expect(await stepsOfNewRun()).toBe("a b gate each c");
    });
    expect(await (await createWorker(app.options)).runUntil(stepsOfNewRun)).toBe("a b gate each c");
  });

  test("`promote` runs the code as it is, though it was deployed before", async () => {
    expect(await (await createWorker({ ...app.options, promote: true })).runUntil(stepsOfNewRun)).toBe(
      "c added a gate each",
    );
  });

  test("a worker with versioning off, which this queue would give nothing, is refused", async () => {
    await expect(createWorker({ ...app.options, versioning: false })).rejects.toThrow(
      /sends its work to version.*--unversioned/,
    );
  });

  test("a rollback to a version that is unknown or damaged is refused", async () => {
    const unknown = await app.perdure("versions", "--use", "nope");
    expect(unknown).toMatchObject({ code: 2, stderr: expect.stringContaining(versions.first) });

    const storage = openStorage({ home: app.options.home });
    for await (const { key } of storage.list("bundles/")) {
      if (key.endsWith(`code/${versions.first}`)) await storage.put(key, Buffer.from("torn"));
    }
    expect((await app.perdure("versions", "--use", versions.first)).stderr).toMatch(/does not match its hash/);
    expect((await app.perdure("versions")).stdout).toMatch(new RegExp(`${versions.second} +current`));
  });
});

test("an old run whose tool has been removed says so, and goes on once the driver is back", async () => {
  const app = project({ ...flow([gate, call("echo", '() => "late"', "each")]), ...driver("!") });
  const before = await createWorker(app.options);
  const old = await app.start("flow");
  await before.runUntil(parked(old));
  await old.signal("approve", { approved: true });

  app.write({ "flow.ts": `export default { id: "flow", steps: [${step("a")}] };`, "echo.driver.ts": "" });
  await (await createWorker(app.options)).runUntil(
    eventually(async () => (await old.query("result")).metadata.pending).toMatchObject([
      { step: "each", prompt: expect.stringContaining("echo-driver") },
    ]),
  );

  app.write(driver("!"));
  expect(await (await createWorker(app.options)).runUntil(approved(old))).toEqual(["gate each", "late!"]);
});

test("workers that start together all deploy, and agree on one version", async () => {
  const { home, taskQueue } = project().options;
  const deployment = new Deployment(client.workflowService, "default", taskQueue);
  const context = { deployment, store: new BundleStore(openStorage({ home }), deployment), promote: false };
  const release = { bundle: "shared", workflows: [], tools: [] };
  const results = await Promise.all(Array.from({ length: 8 }, () => deploy(release, context)));
  expect(new Set(results.map(({ current }) => current))).toEqual(new Set([versionOf("shared")]));
  expect((await deployment.describe()).current).toBe(versionOf("shared"));
});

test("old versions are removed before the server's limit, and are still known as old", async () => {
  const deployment = new Deployment(client.workflowService, "default", `it's a "queue": ${randomUUID()}.`);
  const store = new BundleStore(openStorage({ home: project().options.home }), deployment);
  const release = (n) => ({ bundle: `bundle ${n}`, workflows: [], tools: [] });
  const context = { deployment, store, promote: false };
  await deploy(release(0), context);
  await deploy(release(1), context);
  for (let n = 2; n < KEPT_VERSIONS + 6; n++) await store.putBundle(release(n).bundle);
  const { current } = await deploy(release("last"), context);

  expect(await store.versions()).toHaveLength(KEPT_VERSIONS + 1);
  expect(await store.versions()).toContain(versionOf("bundle 1"));
  expect((await deployment.describe()).deployed).not.toContain(versionOf("bundle 0"));
  expect((await deploy(release(0), context)).current).toBe(current);
});

test("a bundle is refused if only the start of its hash matches, even with its record changed to suit", async () => {
  const [real, forged] = ["bundle c8ce6842af3c", "bundle 712feb4b42e3"];
  expect(versionOf(forged)).toBe(versionOf(real));
  const { home, taskQueue } = project().options;
  const deployment = new Deployment(client.workflowService, "default", taskQueue);
  const store = new BundleStore(openStorage({ home }), deployment);
  const { own } = await deploy({ bundle: real, workflows: [], tools: [] }, { deployment, store, promote: false });
  const damaged = { code: "storage_damaged" };
  expect(await store.getBundle(own.version)).toBe(real);
  await store.putBundle(forged);
  await expect(store.getBundle(own.version)).rejects.toMatchObject(damaged);

  await store.putRecord({ ...own, sha256: undefined });
  expect(await store.getBundle(own.version), "as in the earliest records, which have no whole hash").toBe(forged);
  await deployment.publish(own);
  await expect(store.getBundle(own.version)).rejects.toMatchObject(damaged);
});

test("an edit of a tool's execute in a driver file reaches a parked run, and makes no version", async () => {
  const tool = (mark) => ({
    "echo.driver.ts": `${imports}export const echo =
      defineTool({ id: "echo", description: "", inputSchema: z.any(), execute: ({ input }) => input + "${mark}" });`,
  });
  const app = project({
    "flow.ts": `import { echo } from "./echo.driver.js";
      export default { id: "flow", steps: [${gate}, { kind: "tool", id: "say", tool: echo, input: () => "hi" }] };`,
    ...tool("?"),
  });
  const before = await createWorker(app.options);
  const old = await app.start("flow");
  await before.runUntil(parked(old));

  app.write(tool("!"));
  expect((await app.perdure("build", ".", "--out", "dist/app")).code).toBe(0);
  const after = await createWorker({ ...app.options, paths: [app.path("dist/app")] });
  expect(after.version.buildId).toBe(before.version.buildId);
  expect(await after.runUntil(approved(old))).toBe("hi!");
});
