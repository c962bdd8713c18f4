import { expect, it } from "vitest";
import { useEndpoint } from "../agents/endpoint.js";
import { errorsOf, load, manifest } from "../manifests/project.js";
import { inProcessHost, outputOf } from "../support/hosts.js";
import { factors, result } from "./replies.js";
import { arithmetic } from "./workflows.js";

const model = await useEndpoint();
const project = { drivers: [arithmetic] };

const solving = (fields: string, output = "verdict") =>
  manifest(`
steps:
  - { id: solve, kind: agent, adapter: anthropic/claude-sonnet-4-5, prompt: Factorise 91., ${fields} }
result: $steps.solve.${output}`);

it.each([
  ["true", "provisional"],
  ["{ verifier: check-factors, require_verified: true, max_repairs: 0 }", "verified"],
])("a manifest's agent with result: %s is %s", async (options, verdict) => {
  model.play([result(factors(7, 13))]);
  const { workflows } = await load(solving(`result: ${options}`), project);
  expect(outputOf(await inProcessHost().run(workflows[0]!, {}))).toBe(verdict);
});

it.each([
  [solving("result: { verifier: check-factor }"), "steps[0].result.verifier"],
  [solving("result: true, outputs: { type: object }"), 'cannot go with "outputs"'],
  [solving("result: true", "text"), "Fields: sessionId, body, result_ir, findings, verdict"],
])("a mistake in a manifest's result is found before it runs (%#)", async (text, message) => {
  expect(await errorsOf(text, project)).toEqual([expect.stringContaining(message)]);
});
