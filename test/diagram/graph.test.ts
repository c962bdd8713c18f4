import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { workflow } from "perdure";
import { testRun } from "perdure/testing";
import { expect, test } from "vitest";
import { drawRun, drawWorkflow } from "../../dist/cli/diagram/index.js";
import { temporalHost } from "../support/hosts.js";

const file = "test/diagram/release.ts";
const host = temporalHost(file);

function graph(...args: string[]) {
  const env = {
    ...process.env,
    TEMPORAL_ADDRESS: host.address,
    PERDURE_TASK_QUEUE: host.taskQueue,
    PERDURE_HOME: host.home,
  };
  return promisify(execFile)(process.execPath, ["dist/cli/main.js", "graph", ...args], { env });
}

test("graph prints a workflow's diagram and nothing else", async () => {
  const { stdout, stderr } = await graph(file);
  expect(stdout).toMatch(/^flowchart TD\n {2}n0\(\["<b>release<\/b>"\]\)\n/);
  expect(stderr).toBe("");
});

test("graph --run shows where a run on Temporal waits, with or without its files", { tags: ["temporal"] }, async () => {
  const run = await host.start("release", { n: 1, names: ["a"] });
  await run.gates("each[0]/item/sign");
  const [alone, whole] = await Promise.all([graph("--run", run.id), graph(file, "--run", run.id)]);
  await run.cancel();
  expect(alone.stdout).toMatch(/<b>each<\/b>.*waiting/);
  expect(alone.stdout).not.toContain("charge");
  expect(whole.stdout).toMatch(/<b>sign<\/b>.*waiting/);
  expect(whole.stdout).toContain("charge");
});

test("a race, a rethrow, a detached run and a finally are drawn, from the workflow and from a run's records", async () => {
  const other = workflow({ id: "other" }).transform("x", () => 1);
  const built = workflow({ id: "w" })
    .race("first", {
      a: (s) => s.subworkflow("send", { workflow: other, detach: true }),
      b: (s) => s.sleep("wait", { durationMs: 9 }).end("stop"),
    })
    .catch((s) => s.transform("alert", () => 1), { rethrow: true })
    .finally((s) => s.transform("tidy", () => 1));
  const drawn = drawWorkflow({ workflow: built });
  const node = (label: string) => new RegExp(`(n\\d+)\\W+(<b>)?${label}\\b`).exec(drawn)?.[1];
  for (const arrow of ["send finally", "stop finally", "finally tidy", "tidy done", "alert fail"])
    expect(drawn).toContain(arrow.split(" ").map(node).join(" --> "));
  expect(drawn).toContain("other, detached");
  expect(drawRun((await testRun(built)).envelope)).toMatch(
    /<b>send<.*<b>finally<.*<b>tidy<[^\n]*succeeded.*-->\|"a"\|/s,
  );
});

test.each([
  [[], "name the files"],
  [[file, "--workflow", "relase"], 'there is no workflow "relase". These files export: release'],
])("graph %j is a usage error", async (args, message) => {
  await expect(graph(...args)).rejects.toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});

const mapOf = (body: (s: any, item: any) => any) =>
  drawWorkflow({ workflow: workflow({ id: "w" }).map("each", { over: () => [], body }) });

test.each<[string, (s: any, item: any) => any]>([
  ["throws", (s, item) => s.transform(new URL(item).host, () => 1)],
  ["gives no step", (_s, item) => item],
  [
    "would never end",
    (_s, item) => {
      while (item) item = item.parent;
    },
  ],
])("a body that %s without a real item is drawn as a plain box", (_name, body) => {
  expect(mapOf(body)).toContain("<b>each</b>");
  expect(mapOf(body)).not.toContain("each item");
});

test("a body that recurses is drawn to a fixed depth", () => {
  const body = (s: any, item: any): any => s.map(`in-${item.name}`, { over: () => [], body });
  expect(mapOf(body).match(/<b>in/g)).toHaveLength(4);
});
