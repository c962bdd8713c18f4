// @module-tag temporal
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import type { Envelope } from "perdure";
import { afterAll, expect, test } from "vitest";
import { inProcessHost, statusesOf, type TestHost, temporalHost } from "../support/hosts.js";
import { buildWorkflow, operator } from "./fixtures/generated.js";
import { labelsOf } from "./fixtures/probe.js";
import { sampleShapes } from "./shapes.js";

const generated = sampleShapes(20_261, 30);
const cases = generated.map((shapes, n) => ({ id: `generated-${n}`, shapes }));

const folder = mkdtempSync(join(tmpdir(), "perdure-parity-"));
afterAll(() => rmSync(folder, { recursive: true }));
writeFileSync(
  join(folder, "generated.ts"),
  [
    `import { buildWorkflow } from ${JSON.stringify(join(import.meta.dirname, "fixtures/generated.ts"))};`,
    ...cases.map(({ id, shapes }, n) => `export const w${n} = buildWorkflow("${id}", ${JSON.stringify(shapes)});`),
  ].join("\n"),
);
const temporal = temporalHost(folder);

async function operate(host: TestHost, workflow: any) {
  const run = await host.start(workflow, 1);
  const decide = operator();
  await run.until(({ metadata, timestamps }) => {
    void (async () => {
      for (const decision of decide(metadata.pending ?? [])) await run.approve(decision);
    })();
    return timestamps.ended_at;
  });
  return run.result();
}

const essence = (envelope: Envelope) => ({
  status: envelope.status,
  outputs: envelope.outputs,
  // The hosts write a location's folder differently. Its file and line must agree.
  error: JSON.parse(JSON.stringify(envelope.error, (key, value) => (key === "location" ? basename(value) : value))),
  steps: statusesOf(envelope),
  calls: labelsOf(envelope.run_id).sort(),
  undone: envelope.metadata.compensation?.undone.toSorted(),
});

test.concurrent.for(cases)("$id gives the same outputs, statuses and calls on both hosts", async ({ id, shapes }) => {
  const [local, durable] = await Promise.all([
    operate(inProcessHost(), buildWorkflow(id, shapes)),
    operate(temporal, id),
  ]);
  expect(local.error.code).not.toBe("invalid_workflow");
  expect(essence(durable)).toEqual(essence(local));
});

test("the generated workflows hold every kind, and both succeed and fail", async () => {
  const kinds = new Set([...JSON.stringify(generated).matchAll(/"kind":"(\w+)"/g)].map(([, kind]) => kind));
  const runs = await Promise.all(cases.map(({ id, shapes }) => operate(inProcessHost(), buildWorkflow(id, shapes))));
  expect(kinds.size).toBe(16);
  expect(runs.filter(({ status }) => status === "failed").length).toBeGreaterThanOrEqual(4);
  expect(runs.filter(({ status }) => status === "succeeded").length).toBeGreaterThanOrEqual(10);
});
