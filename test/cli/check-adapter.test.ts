import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { ScriptedRequest } from "perdure/testing";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { probeAdapter } from "../../dist/worker/probe-adapter.js";
import { CLAUDE, CLAUDE_PRICE, GEMINI_3, GPT_6, LOCAL, SONNET, useEndpoint } from "../agents/endpoint.js";
import { perdure } from "./perdure.js";

const model = await useEndpoint();
const cwd = mkdtempSync(join(tmpdir(), "perdure-check-"));
afterAll(() => rmSync(cwd, { recursive: true }));

const check = (args: string[], env = {}) => perdure(["check", ...args], { cwd, env: { ...model.env, ...env } });
const numbers = Array.from({ length: 40 }, (_, index) => index + 1).join(", ");

/** A model that does as it is asked. The endpoint cuts a reply off at the request's limit. */
function obedient({ prompt, messages }: ScriptedRequest) {
  const last = messages.at(-1)!;
  if (last.role === "tool") return `It is ${last.text}.`;
  if (/door/.test(prompt)) return { toolCalls: [{ name: "door_code", input: { door: "north" } }] };
  if (/numbers/.test(prompt)) return numbers.slice(last.role === "assistant" ? last.text.length : 0);
  return /pong/.test(prompt) ? "Pong." : '{"sum":42,"parity":"even"}';
}

async function problemsOf(adapter: string, maxTotalCostUsd?: number) {
  const problems = [];
  for await (const { problem } of probeAdapter({ adapter, config: {}, maxTotalCostUsd })) problems.push(problem);
  return problems;
}

test("it reports four calls, and what they cost", async () => {
  model.play(obedient);
  const { code, stdout, stderr } = await check(["--adapter", CLAUDE]);
  expect(stdout).toMatch(/^ok +text .*\$0\.0.* tokens in.*\nok +tool round .*\nok +schema .*\nok +cut-off reply .*\n$/);
  expect(stderr).toContain("for at most $0.05.");
  expect(Number(/Spent \$([\d.]+)\./.exec(stderr)?.[1])).toBeCloseTo(model.bill(CLAUDE_PRICE), 3);
  expect(code).toBe(0);
});

test.each([SONNET, GPT_6, GEMINI_3, "anthropic/claude-opus-5-5"])("%s passes under the usual cap", async (adapter) => {
  model.play(obedient);
  expect(await problemsOf(adapter, 0.05)).toEqual(Array(4).fill(undefined));
});

test("each wrong behaviour fails its own call", async () => {
  model.play([
    "Thinking it over: pong",
    { toolCalls: [{ name: "door_code", input: { door: "north", until: "" } }] },
    "Done.",
    '{"sum":"42"}',
    "1, 2, 3",
  ]);
  expect(await problemsOf(GPT_6)).toEqual([
    expect.stringContaining('expected "pong"'),
    expect.stringContaining("the optional argument"),
    expect.stringMatching(/^output_invalid: .*output\.sum/),
    expect.stringContaining("the numbers from 1 to 40"),
  ]);
});

test("one cap holds for all the calls, however much the model writes", async () => {
  model.play(() => "word ".repeat(100_000));
  expect((await problemsOf(CLAUDE, 0.05)).at(-1)).toMatch(/^budget_exceeded/);
  expect(model.bill(CLAUDE_PRICE)).toBeGreaterThan(0.04);
  expect(model.bill(CLAUDE_PRICE)).toBeLessThanOrEqual(0.05);
});

test("a refused key fails with the provider's words, without the key, and an unpriced model is not capped", async () => {
  const key = "made-up-key-0123456789";
  model.play(() => ({ status: 401, text: `Wrong key: ${key}` }));
  const { code, stdout, stderr } = await check(["--adapter", LOCAL], { OPENAI_COMPATIBLE_API_KEY: key });
  expect(stdout.match(/^failed .*\n +model_failed: .*401.*Wrong key/gm)).toHaveLength(4);
  expect(stdout + stderr).not.toContain(key);
  expect(stderr).toContain("has no price");
  expect(code).toBe(1);
});

test("the config's prices are used, and --max-cost sets the cap", async () => {
  const config = join(cwd, "perdure.config.mjs");
  writeFileSync(config, `export default { prices: { "${LOCAL}": { input: 1, output: 1 } } };`);
  onTestFinished(() => rmSync(config));
  model.play(obedient);
  const { code, stdout } = await check(["--adapter", LOCAL, "--max-cost", "0"]);
  expect([code, stdout.match(/budget_exceeded/g)?.length, model.requests]).toEqual([1, 4, []]);
});

test.each([
  [[], /files or folders .* --adapter/],
  [["--adapter", "antropic/x"], /unknown adapter .*anthropic\/<model>/],
  [["--adapter", "claude-code"], /only a model can be checked/],
  [["--adapter", LOCAL, "--max-cost", "1"], /--max-cost cannot be kept/],
])("check %j is a mistake, and calls nothing", async (args, message) => {
  model.play(obedient);
  expect(await check(args)).toMatchObject({ code: 2, stdout: "", stderr: expect.stringMatching(message) });
  expect(model.requests).toEqual([]);
});
