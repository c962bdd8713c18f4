// @module-tag temporal
import { createClient } from "perdure/client";
import { createWorker } from "perdure/worker";
import { expect, test, vi } from "vitest";
import { limiterWire, newLimiter } from "../../dist/contracts/limiter.js";
import { Deployment } from "../../dist/worker/deploys/deployment.js";
import { sourceName, succeeds } from "../../dist/worker/deploys/projects.js";
import { manifest } from "../manifests/project.js";
import { until } from "../support/until.js";
import { startWorkerProcess } from "../support/worker-process.js";
import { address, call, client, imports, outputOf, project, toolAndDriver, transform } from "./projects.js";

const gate = '{ kind: "approval", id: "gate", prompt: "Go on?" }';

/** A project whose workflows, tool and driver all have its name. */
const named = (name, more = {}) =>
  project({
    "flows.ts": `${imports}${toolAndDriver(name, `() => "by ${name}"`)}
      export const quick = { id: "${name}", steps: [${call(name)}] };
      export const gated = { id: "${name}-gated", steps: [${gate}, ${["a", "b", "c", "d"].map((id) => call(name, undefined, id))}] };`,
    ...more,
  });

/** Serves a project in this process until the test ends. */
async function serve(app, { onTestFinished }) {
  const worker = await createWorker(app.options);
  const running = worker.run();
  onTestFinished(() => {
    worker.shutdown();
    return running;
  });
  return worker;
}

const codeOf = (run) => run.result().catch((error) => error.cause.type);

test("a deploy that renames its only workflow is no second project, and the old id is unknown", async (context) => {
  const write = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  context.onTestFinished(() => write.mockRestore());
  const app = project({ "flow.ts": `export default ${transform("before")};` });
  await serve(app, context);
  app.write({ "flow.ts": `export default ${transform("after")};` });
  await serve(app, context);
  expect([await app.run("after"), await codeOf(await app.start("before"))]).toEqual([1, "unknown_workflow"]);
  expect(write.mock.calls.join()).not.toMatch(/another project/i);
});

test("the limiters of a version can be terminated without its runs", async (context) => {
  const app = named("shop");
  const { buildId } = (await serve(app, context)).version;
  const [run, limiter] = await Promise.all([app.start("shop-gated"), app.start(limiterWire.type, newLimiter())]);
  const deployment = new Deployment(client.workflowService, "default", app.options.taskQueue);
  await until(async () => (await deployment.countOpen(buildId)) === 2);
  await deployment.terminateLimiters(buildId);
  expect((await limiter.describe()).status.name).toBe("TERMINATED");
  expect((await run.describe()).status.name).toBe("RUNNING");
});

test.concurrent.for([
  ["its own storage", false],
  ["the same storage", true],
] as const)(
  "a second project with %s is warned, and harms no run or schedule of the first",
  async ([, shares], context) => {
    const nightly = 'steps: [{ id: sell, kind: tool, tool: shop }]\ntriggers: [{ kind: schedule, cron: "0 0 1 1 *" }]';
    const [shop, blog] = [named("shop", { "WORKFLOW.md": manifest(nightly, { id: "nightly" }) }), named("blog")];
    const { taskQueue } = shop.options;
    await serve(shop, context);
    const waiting = await shop.start("shop-gated");
    await until(async () => (await waiting.query("result")).status === "approval_required");
    const schedule = client.schedule.getHandle(`${taskQueue}:nightly`);
    await until(async () => {
      for await (const { scheduleId } of client.schedule.list()) if (scheduleId === schedule.scheduleId) return true;
    });

    const { home } = (shares ? shop : blog).options;
    const second = await startWorkerProcess({ address, taskQueue, home }, blog.folder);
    context.onTestFinished(() => second.kill());
    await until(() => /Another project uses the task queue.*shop-gated.*PERDURE_TASK_QUEUE/.test(second.output()));
    expect((await schedule.describe()).action.workflowType).toBe("nightly");
    const displaced = await shop.start("shop");
    await until(async () =>
      /another project has taken the task queue/.test(JSON.stringify(await displaced.fetchHistory())),
    );
    expect(await shop.run("blog")).toBe("by blog");
    await waiting.signal("approve", { approved: true });
    expect(await outputOf(waiting)).toBe("by shop");
    expect(second.output()).not.toContain("Serving version");
    expect(await codeOf(await shop.start("neither"))).toBe("unknown_workflow");
    const perdure = createClient(shop.options);
    expect(await perdure.status(displaced.workflowId).finally(perdure.close)).toMatchObject({
      status: "stalled",
      status_detail: "task_failing",
    });

    await second.kill("SIGTERM");
    await serve(shop, context);
    expect(await Promise.all([outputOf(displaced), shop.run("shop")])).toEqual(["by shop", "by shop"]);
  },
);

test.each([
  ["renames every workflow", true, { workflows: ["renamed"] }, {}],
  ["moves every file", true, { sources: ["moved"] }, {}],
  ["begins with empty storage", true, {}, { isStoredHere: false }],
  ["shares only the storage", false, { workflows: ["other"], sources: ["other"] }, {}],
  ["shares only a path", false, { workflows: ["other"] }, { isStoredHere: false }],
  ["shares only a workflow's id", false, { sources: ["other"] }, { isStoredHere: false }],
  ["keeps only the tools of a version with no paths", true, { workflows: ["renamed"] }, { sources: undefined }],
  ["has nothing of a version with no paths", false, { workflows: ["other"], tools: [] }, { sources: undefined }],
])("code that %s is the same project: %s", (_, isSame, changes, earlier) => {
  const version = { workflows: ["flow"], sources: ["src"], tools: ["tool"] };
  expect(succeeds({ ...version, ...changes }, { ...version, isStoredHere: true, ...earlier })).toBe(isSame);
});

test("a path has the same name in each checkout of its package, and another in another package", () => {
  const nameIn = (name) => sourceName(project({ "package.json": JSON.stringify({ name }) }).path("flows"));
  expect(nameIn("shop")).toBe(nameIn("shop"));
  expect(nameIn("shop")).not.toBe(nameIn("blog"));
});
