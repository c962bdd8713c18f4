// @module-tag temporal
// @module-tag ps
import { expect, onTestFinished, test } from "vitest";
import { CLAUDE, useEndpoint } from "../agents/endpoint.js";
import { processesNaming, scratchFolder } from "../server/processes.js";
import { until } from "../support/until.js";
import { connect } from "./connect.js";

const model = await useEndpoint();

test("a two-stage run outlives the MCP server, and a new one reports it finished", { timeout: 180_000 }, async () => {
  const cwd = scratchFolder();
  // The second request is never answered, so the kill comes in the middle of the second stage.
  model.play(({ index }) => (index === 1 ? new Promise(() => {}) : index === 0 ? "the draft" : "the verdict"));
  const first = await connect([], { cwd, env: {} });
  onTestFinished(() => first.client.close());
  const stages = [
    { label: "write", steps: [{ label: "draft", adapter: CLAUDE, prompt: "Write." }] },
    { label: "judge", steps: [{ label: "review", adapter: CLAUDE, prompt: "Judge." }] },
  ];
  const started = await first.call("workflow_start", { workflowId: "essay", stages });
  expect(started).toMatchObject({ runId: "essay", status: "running" });
  await until(() => model.requests.length === 2);
  process.kill(first.pid, "SIGKILL");

  const second = await connect([], { cwd, env: {} });
  onTestFinished(() => second.client.close());
  expect(await second.wait("essay")).toMatchObject({ status: "succeeded", result: { review: "the verdict" } });
  expect(model.requests.map(({ prompt }) => prompt.includes("the draft"))).toEqual([false, true, true]);

  expect(processesNaming(cwd)).not.toEqual([]);
  await second.client.close();
  await until(() => processesNaming(cwd).length === 0);
});
