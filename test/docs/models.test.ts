import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { ask, useEndpoint } from "../agents/endpoint.js";
import { root } from "./pages.js";

/** Anthropic's SDK lists these as retired, though the price list still has them. */
const RETIRED = /^anthropic\/claude-(3|(sonnet|opus)-4-(0|1|2025)|sonnet-4-5)/;

const files = execFileSync("git", ["ls-files", "README.md", "docs", "examples", "cli", "bench"], { cwd: root });
const text = String(files)
  .trim()
  .split("\n")
  .map((file) => readFileSync(new URL(file, root), "utf8"))
  .join("\n");
const named = [...new Set(text.match(/\b(anthropic\/claude|openai\/(gpt|o\d)|google\/gemini-\d)[\w.-]*\w/g))];

const model = await useEndpoint();

test("the manual, the examples and the CLI name models", () => {
  expect(named).toContain("anthropic/claude-sonnet-5-5");
});

test.each(named)("%s is not retired, and has a price", async (adapter) => {
  expect(adapter).not.toMatch(RETIRED);
  model.play([{ text: "Done.", usage: { input: 1_000, output: 1_000 } }]);
  const envelope = await ask({ adapter }, { maxTotalCostUsd: 5 });
  expect(envelope.status).toBe("succeeded");
  expect(envelope.steps[0]?.cost_usd).toBeGreaterThan(0);
});
