// @module-tag chromium
import { existsSync, readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { workflow } from "perdure";
import { testRun } from "perdure/testing";
import { afterAll, beforeAll, expect, test } from "vitest";
import { drawRun, drawWorkflow } from "../../dist/cli/diagram/index.js";
import { loadProject } from "../../dist/worker/project/load-project.js";
import { inProcessHost } from "../support/hosts.js";
import { openMermaid } from "./browser.js";
import { release } from "./release.js";

let mermaid: Awaited<ReturnType<typeof openMermaid>>;
beforeAll(async () => {
  mermaid = await openMermaid();
});
afterAll(() => mermaid?.close());

test("a workflow of every kind renders, with the steps inside its fan-outs", async () => {
  const { nodes, arrows } = await mermaid.render("release", drawWorkflow({ workflow: release }));
  expect(nodes).toEqual(
    expect.arrayContaining([
      ["each", "map · 4 at a time"],
      ["sign", "approval"],
      ["licences", "subworkflow · audit"],
      ["ship", "approval · legal, within 3 d"],
      ["send", "tool · math.double"],
    ]),
  );
  expect(arrows).toEqual(expect.arrayContaining(["yes", "no", "code", "each item", "undo", "on suspend_timeout"]));
});

test("ids that mean something to Mermaid, Markdown or HTML are shown as they were written", async () => {
  const ids = [
    ...['say "hi"', "it's", "a[0]", "(x){y}", "#35;", "#1", "<img src=x onerror=alert(1)>", "`code`", "end", "a|b"],
    ...["a --> b", "%%{init: {}}%%", "**bold** _x_", "1. first", "- item", "&amp;", "$$x^2$$", "fa:fa-user", "a\\nb"],
    ...["style a:#fff;", "www.example.com", "日本語 🚀", "ﬂ°°35¶ß", "snake_case-id/v1.2", "__proto__"],
  ];
  const lanes = (from: number) => ids.slice(from, from + 5).map((id) => [id, (s: any) => s.transform(id, () => 1)]);
  let hostile: any = workflow({ id: '"]; end' });
  for (let i = 0; i < ids.length; i += 5) hostile = hostile.parallel(`p${i}`, Object.fromEntries(lanes(i)));
  const { nodes, arrows } = await mermaid.render("hostile", drawWorkflow({ workflow: hostile }));
  expect(
    nodes
      .filter(([, kind]) => kind === "transform")
      .map(([id]) => id)
      .sort(),
  ).toEqual(ids.toSorted());
  expect(arrows.filter(Boolean).sort()).toEqual(ids.toSorted());
  expect(nodes).toContainEqual(['"]; end']);
});

const input = { n: 1, names: ["a", "b"] };

test("a run that waits shows its gates inside items, and the steps that it has not reached", async () => {
  const run = await inProcessHost().start(release, input);
  const envelope = await run.gates("each[0]/item/sign", "each[1]/item/sign");
  await run.cancel();
  const { nodes } = await mermaid.render("run-waiting", drawRun(envelope, { workflow: release }));
  expect(nodes).toEqual(
    expect.arrayContaining([
      ["nothing", "end", "skipped"],
      ["lint", "tool · math.double", "succeeded"],
      ["sign", "approval", "waiting · 2 gates"],
      ["charge", "tool · math.double"],
    ]),
  );
});

test("a failed run is drawn from its records alone, with its error and what was undone", async () => {
  const { envelope } = await testRun(release, { input, gates: { sign: true, ship: false } });
  const { nodes, arrows } = await mermaid.render("run-failed", drawRun(envelope));
  expect(arrows).toContain("undo");
  expect(nodes.flat()).not.toContain("nothing");
  expect(nodes).toEqual(
    expect.arrayContaining([
      ["test", "tool", "succeeded"],
      ["each", "map", "succeeded · 2 of 2"],
      ["edit", "tool", "succeeded · 3 times"],
      ["charge", "tool", "succeeded · undone"],
      ["refund", "tool", "succeeded"],
      ["ship", "approval", "failed · approval_rejected"],
    ]),
  );
});

test.each(readdirSync("examples").filter((name) => existsSync(`examples/${name}/workflow.ts`)))(
  "the example %s renders",
  async (name) => {
    const { workflows } = await loadProject([`examples/${name}/workflow.ts`]);
    expect(workflows).not.toEqual([]);
    for (const { workflow } of workflows) {
      const { nodes } = await mermaid.render(workflow.id, drawWorkflow({ workflow }));
      expect(nodes.map(([id]) => id)).toEqual(expect.arrayContaining(workflow.steps.map(({ id }) => id)));
    }
  },
);

const aip15 = resolve("../shared/data/aip-15/examples");

test.skipIf(!existsSync(aip15))("AIP-15's examples render, with the routes that they declare", async () => {
  const runnable = readdirSync(aip15).filter((name) => !/^1[01]-/.test(name));
  const paths = ["test/manifests/example-stubs.driver.mjs", ...runnable.map((name) => join(aip15, name))];
  const { workflows, manifests } = await loadProject(paths);
  const labels: string[] = [];
  for (const manifest of manifests.manifests) {
    const { workflow } = workflows.find(({ workflow }) => workflow.id === manifest.id)!;
    const { nodes, arrows } = await mermaid.render(manifest.id, drawWorkflow({ workflow, manifest }));
    expect(nodes.map(([id]) => id)).toEqual(expect.arrayContaining(manifest.steps.map(({ id }) => id)));
    labels.push(...arrows);
  }
  expect(manifests.manifests).toHaveLength(10);
  expect(labels).toEqual(expect.arrayContaining(["approved", "otherwise", "undo", "each item", "again"]));
});
