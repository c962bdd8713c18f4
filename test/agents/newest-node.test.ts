// @module-tag temporal
// @module-tag newest-node
import { execFileSync } from "node:child_process";
import { expect, onTestFinished, test } from "vitest";
import { outputOf, temporalServer } from "../support/hosts.js";
import { programPath } from "../support/programs.js";
import { startWorkerProcess } from "../support/worker-process.js";
import { lines, useEndpoint } from "./endpoint.js";
import { worker } from "./workflows.js";

const model = await useEndpoint();
const server = temporalServer();

test("a worker on the newest Node runs an agent with a tool, under a cap", async () => {
  const node = programPath("newest-node");
  expect(Number.parseInt(execFileSync(node, ["-p", "process.versions.node"]).toString(), 10)).toBeGreaterThanOrEqual(
    26,
  );
  model.play([{ toolCalls: [{ name: "math_double", input: { n: 21 } }] }, "It is 42."]);
  const running = await startWorkerProcess(server, new URL("./workflows.ts", import.meta.url).pathname, { node });
  onTestFinished(() => running.kill());

  const run = await server.start(worker, undefined, { maxTotalCostUsd: 1 });
  expect(outputOf(await run.result()).text).toBe("It is 42.");
  expect(lines(model.requests[1])?.at(-1)).toBe('tool: {"n":42}');
});
