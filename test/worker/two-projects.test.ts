// @module-tag temporal
import { createClient } from "perdure/client";
import { expect, test } from "vitest";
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

async function serve(app, { onTestFinished }, { taskQueue, home } = app.options) {
  const worker = await startWorkerProcess({ address, taskQueue, home }, app.folder);
  onTestFinished(() => worker.kill());
  return worker;
}

const codeOf = (run) => run.result().catch((error) => error.cause.type);

test.concurrent.for([
  ["its own storage", false],
  ["the same storage", true],
] as const)(
  "a second project with %s is warned, and the first one's new runs wait for it to leave",
  async ([, shares], context) => {
    const [shop, blog] = [named("shop"), named("blog")];
    const { taskQueue } = shop.options;
    await serve(shop, context);
    const waiting = await shop.start("shop-gated");
    await until(async () => (await waiting.query("result")).status === "approval_required");

    const second = await serve(blog, context, { taskQueue, home: (shares ? shop : blog).options.home });
    await until(() => /Another project uses the task queue.*shop-gated.*PERDURE_TASK_QUEUE/.test(second.output()));
    const displaced = await shop.start("shop");
    await until(async () =>
      /another project has taken the task queue/.test(JSON.stringify(await displaced.fetchHistory())),
    );
    expect(await shop.run("blog")).toBe("by blog");
    await waiting.signal("approve", { approved: true });
    expect(await outputOf(waiting)).toBe("by shop");
    expect(second.output()).not.toContain("Serving version");
    expect(await codeOf(await shop.start("neither"))).toBe("unknown_workflow");

    await second.kill("SIGTERM");
    const perdure = createClient(shop.options);
    expect((await perdure.status(displaced.workflowId).finally(perdure.close)).status).toBe("stalled");
    await serve(shop, context);
    expect(await Promise.all([outputOf(displaced), shop.run("shop")])).toEqual(["by shop", "by shop"]);
  },
);

test.concurrent("a deploy that renames its only workflow is no second project, and the old id is unknown", async (context) => {
  const app = project({ "flow.ts": `export default ${transform("before")};` });
  await serve(app, context);
  app.write({ "flow.ts": `export default ${transform("after")};` });
  const renamed = await serve(app, context);
  expect([await app.run("after"), await codeOf(await app.start("before"))]).toEqual([1, "unknown_workflow"]);
  expect(renamed.output()).not.toMatch(/another project/i);
});

test.concurrent("a second project leaves the first one's schedules alone", async (context) => {
  const nightly = 'steps: [{ id: sell, kind: tool, tool: shop }]\ntriggers: [{ kind: schedule, cron: "0 0 1 1 *" }]';
  const shop = named("shop", { "WORKFLOW.md": manifest(nightly, { id: "nightly" }) });
  const { taskQueue } = shop.options;
  await serve(shop, context);
  const id = `${taskQueue}:nightly`;
  await until(async () => {
    for await (const { scheduleId } of client.schedule.list()) if (scheduleId === id) return true;
  });
  const blog = named("blog");
  await serve(blog, context, { taskQueue, home: blog.options.home });
  expect((await client.schedule.getHandle(id).describe()).action.workflowType).toBe("nightly");
});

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
