// @module-tag temporal
import { readFileSync } from "node:fs";
import { runWorkflow } from "perdure";
import { loadWorkflow } from "perdure/testing";
import { expect, test } from "vitest";
import { project } from "../worker/projects.js";
import { root } from "./pages.js";

const [, sample = "", command = ""] =
  /```ts\n(.*?)\n```\s+```sh\nnpx perdure (.*?)\n/s.exec(readFileSync(new URL("README.md", root), "utf8")) ?? [];
const app = project({ "pay.ts": sample });
const paid = { refunded: "A-1", receipt: expect.stringMatching(/^[0-9a-f]{32}$/) };

test("the README's first workflow has at most twelve lines, and runs in process", async () => {
  expect(sample.split("\n").length).toBeLessThanOrEqual(12);
  const workflow = await loadWorkflow("pay", [app.path("pay.ts")]);
  expect((await runWorkflow({ workflow, input: { order: "A-1" } })).output).toEqual(paid);
});

test("the README's first command runs that workflow on Temporal", async () => {
  const { code, stdout } = await app.perdure(...command.replaceAll("'", "").split(" "), "--json");
  expect([code, JSON.parse(stdout).outputs.result]).toEqual([0, paid]);
});
