import { existsSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createFileStepCache } from "perdure";
import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { describeHosts, inProcessHost, outputOf, temporalHost } from "../support/hosts.js";
import { MemoryHost } from "./memory-host.js";
import { here } from "./workspace.js";

const SOURCE = here("../../../shared/sources/step-algebra.txt");

/** The source's agent samples, cut out of it as they stand, with the imports and the names that it leaves unsaid. */
function samples(source: string) {
  const sample = (pattern: RegExp) => (pattern.exec(source) as RegExpExecArray)[0];
  return `
import type { RuntimeWorkflow } from "perdure";
import { z } from "zod";
${sample(/^const Verdict = .*?^}$/ms)}
const Findings = z.object({ findings: z.array(z.string()) });
const review = { id: "review-all", steps: [${sample(/^{\n {2}kind: "pipeline".*?^}$/ms)}] };
const step = (id: string) => ({ kind: "agent", id, adapter: "claude-code", prompt: (b) => b.input, cacheable: true });
const twoSteps = { id: "two-steps", steps: [step("s1"), step("s2")] };
export { wf, review, twoSteps };`;
}

describe.skipIf(!existsSync(SOURCE))("the agent samples of the step algebra, with a host as claude-code", () => {
  if (!existsSync(SOURCE)) return void test("needs ../shared/sources");
  const source = readFileSync(SOURCE, "utf8");
  const folder = mkdtempSync(join(tmpdir(), "perdure-samples-"));
  const file = join(folder, "samples.ts");
  writeFileSync(file, samples(source));
  symlinkSync(here("../../node_modules"), join(folder, "node_modules"));
  afterAll(() => rmSync(folder, { recursive: true, force: true }));

  const agents = new MemoryHost();
  const cache = createFileStepCache("nightly-review", { dir: join(folder, "cache") });
  const config = { adapters: { "claude-code": agents } };
  const verdict = { verdict: "real", reason: "off-by-one" };
  beforeEach(() => void agents.reset());

  describeHosts({ hosts: [inProcessHost({ agents, cache }), temporalHost(file, { config })] }, (host) => {
    test("structured output is prompted for again, and bound with its session", async () => {
      const replies = ['{"verdict":"maybe"}', `It is real.\n\`\`\`json\n${JSON.stringify(verdict)}\n\`\`\``];
      agents.reset({ reply: () => replies.shift() as string });

      expect(outputOf(await host.run((await import(file)).wf, "-a +b"))).toEqual({
        sessionId: "sess_0",
        output: verdict,
      });
      expect(agents.prompts).toEqual([
        ["Judge this diff and reply as JSON:\n-a +b", expect.stringContaining("verdict")],
      ]);
    });

    test("the pipeline gives each file's findings to its own verifier", async () => {
      agents.reset({
        reply: (prompt) => {
          const [name] = /\w\.ts/.exec(prompt) ?? [];
          return JSON.stringify(prompt.startsWith("Review") ? { findings: [name] } : { ...verdict, reason: name });
        },
      });
      const files = ["a.ts", "b.ts", "c.ts", "d.ts", "e.ts"];
      const verdicts = outputOf(await host.run((await import(file)).review, files));

      expect(verdicts.map(({ output }: any) => output.reason)).toEqual(files);
      expect(agents.sessions.size).toBe(10);
    });

    test("the budget stops the second spawn, in the source's own words", async () => {
      agents.reset({ costPerPrompt: 5.4 });
      const { error } = await host.run((await import(file)).twoSteps, "Go.", { maxTotalCostUsd: 5.0 });

      expect(error.message).toBe(/\/\/ throws: (.*)/.exec(source)?.[1]);
      expect(agents.sessions.size).toBe(1);
    });

    test("a second run with the same cacheKey spawns nothing and spends nothing", async () => {
      const run = async () => host.run((await import(file)).twoSteps, "Go.", { cacheKey: "nightly-review" });
      const [first, second] = [await run(), await run()];

      expect(outputOf(second)).toEqual(outputOf(first));
      expect([agents.sessions.size, first.metadata.cost_usd, second.metadata.cost_usd ?? 0]).toEqual([2, 0.5, 0]);
    });
  });
});
