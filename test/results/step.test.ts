import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import type { AgentStep } from "perdure";
import { describe, expect, it, vi } from "vitest";
import { decodeValue } from "../../dist/contracts/values.js";
import { CLAUDE_PRICE, GEMINI, GPT, LOCAL, lines, runSteps, useEndpoint } from "../agents/endpoint.js";
import { compile } from "../support/compile.js";
import { inProcessHost, outputOf } from "../support/hosts.js";
import { BODY, citing, factors, NOTES, result, sha256, useWorkspaces } from "./replies.js";
import { built, report, verifier } from "./workflows.js";

const model = await useEndpoint();
const newWorkspace = useWorkspaces();
const cwd = newWorkspace({ "../secret.txt": "hush" });

function run(replies: Parameters<typeof model.play>[0], fields?: Partial<AgentStep>, args?: object) {
  model.play(replies);
  return runSteps([report({ cwd, ...fields })], args);
}

const ESCAPE = citing({ path: "../secret.txt" });
const GOOD = citing({ path: "notes.md", observed: "revenue: 42\ncosts: 40" });

it("binds the result, succeeds despite a wrong quote, and puts its evidence in the envelope", async () => {
  const files = [{ filename: "notes.md", evidence: { path: "notes.md", observed: "revenue: 43" } }];
  const envelope = await run([result({ files, ...GOOD })]);
  expect(outputOf(envelope)).toEqual({
    sessionId: expect.any(String),
    body: "The profit is 2.",
    result_ir: { files: [{ ...files[0], satisfies: [] }], ...GOOD, open_defects: [] },
    findings: ['result_ir.files[0].evidence.observed: "revenue: 43" does not appear in "notes.md"'],
    verdict: "unwitnessed",
  });
  const notes = { path: "notes.md", sha256: sha256(NOTES), step: "report" };
  expect(envelope.evidence_refs).toMatchObject([false, true].map((held) => ({ ...notes, held })));
  expect(envelope.artifact_refs).toMatchObject([{ ...notes, type: "file", workspace: cwd }]);
  expect(envelope.steps[0]).toMatchObject({ verdict: "unwitnessed", findings: 1 });
  expect(model.requests).toHaveLength(1);
});

it("keeps a large body, and a witness that looks like Perdure's own wire form", async () => {
  const body = "long ".repeat(9_000);
  const ir = factors({ $perdure: "stored", sha256: "0" });
  const envelope = await run([result(ir, body)], { maxOutputTokens: 30_000 });
  expect(decodeValue(outputOf(envelope))).toMatchObject({ body, result_ir: ir });
});

describe("a repair", () => {
  it.each([
    ["the IR under its key", JSON.stringify({ result_ir: GOOD })],
    ["the IR bare", JSON.stringify(GOOD)],
    ["a whole reply with another body", result(GOOD, "Something else.")],
  ])("takes %s in one turn, and leaves the body unchanged", async (_, repair) => {
    const envelope = await run([result({ files: 3 }, "First.\r\n"), repair]);
    expect(outputOf(envelope)).toMatchObject({ body: "First.\r\n", result_ir: GOOD });
    expect(model.requests[1]?.prompt).toMatch(/result_ir\.files: must be an array.*Result IR alone/s);
    expect(envelope.steps[0]?.repairs).toBe(1);
    expect(envelope.metadata.cost_usd).toBeCloseTo(model.bill(CLAUDE_PRICE), 8);
  });

  it("is checked against the body that was kept", async () => {
    const repair = result(citing({ path: BODY, observed: "Second" }), "Second");
    expect(outputOf(await run([result(ESCAPE, "First"), repair])).findings).toHaveLength(1);
  });

  it("asks for the whole reply if there was no body", async () => {
    expect(outputOf(await run(["All done!", result({}, "Whole.")])).body).toBe("Whole.");
    expect(model.requests[1]?.prompt).toMatch(/not JSON.*whole reply/s);
  });

  it("that holds no IR is not taken for an empty one", async () => {
    const { error } = await run([result(ESCAPE), '{"answer":"Sorry."}']);
    expect(error.data?.errors).toEqual(["result_ir: must be an object, but is missing"]);
  });

  it.each([0, 1, 3])("is asked for %i times, and then the step fails with every error", async (maxRepairs) => {
    const reply = result({ ...citing({ path: "../secret.txt" }, { path: "gone.md" }), ...factors(2) });
    const { error, evidence_refs } = await run(() => reply, { result: { maxRepairs, verifier } });
    expect(model.requests).toHaveLength(maxRepairs + 1);
    expect(error).toMatchObject({ code: "result_invalid", data: { step: "report", body: "The profit is 2." } });
    expect(error.message).toMatch(/leads outside.*does not exist.*the product is 2/s);
    expect(evidence_refs).toEqual([]);
  });

  it("is not made once the budget is spent", async () => {
    const costly = { text: result(ESCAPE), usage: { input: 400_000 } };
    const { status } = await run([costly, result()], {}, { maxTotalCostUsd: 1 });
    expect([status, model.requests.length]).toEqual(["budget_exceeded", 1]);
  });
});

describe("a witness", () => {
  it("is verified once the verifier accepts it, and each call has a record", async () => {
    const envelope = await run([result(factors(7, 12)), JSON.stringify(factors(7, 13))], { result: { verifier } });
    expect(outputOf(envelope).verdict).toBe("verified");
    expect(model.requests[0]?.prompt).toContain("multiply to 91");
    expect(model.requests[1]?.prompt).toContain("the product is 84");
    expect(envelope.steps.map(({ id }) => id)).toEqual([
      "report",
      "report/check-factors[0]",
      "report/check-factors[1]",
    ]);
  });

  it.each([
    ["repeated", factors(7, 12)],
    ["withdrawn", {}],
  ])("that is rejected and then %s fails the step", async (_, repair) => {
    const { error } = await run([result(factors(7, 12)), result(repair)], { result: { verifier } });
    expect(error).toMatchObject({ code: "result_invalid", message: expect.stringContaining("the product is 84") });
  });

  it("is provisional without a verifier, which requireVerified refuses", async () => {
    expect(outputOf(await run([result(factors(7, 13))])).verdict).toBe("provisional");
    const { error } = await run(() => result(factors(7, 13)), { result: { requireVerified: true } });
    expect(error.code).toBe("result_invalid");
  });

  it("is not verified by a verifier that crashes", async () => {
    const implementations = [{ tool: verifier.tool, execute: () => Promise.reject(new Error("no solver")) }];
    const broken = { ...verifier, candidates: verifier.candidates.map((driver) => ({ ...driver, implementations })) };
    const { error } = await run([result(factors(7, 13))], { result: { verifier: broken } });
    expect(error).toMatchObject({ code: "tool_failed", data: { step: "report/check-factors[0]" } });
  });
});

describe("a reply that is no result", () => {
  const question = JSON.stringify({ kind: "REQUEST_INPUT", body: "Which year?" });

  it("parks the step on a question, goes on with the answer, and spends no repair", async () => {
    model.play([question, result()]);
    const started = await inProcessHost().start({ id: "w", steps: [report({ cwd, result: { maxRepairs: 0 } })] });
    const { metadata } = await started.gates("report");
    expect(metadata.pending).toMatchObject([{ kind: "suspend", on: ["input"], prompt: "Which year?" }]);
    await started.resume({ event: "input", payload: { year: 2031 } });
    expect(outputOf(await started.result()).body).toBe("The profit is 2.");
    expect(model.requests[1]?.prompt).toContain('{"year":2031}');
  });

  it("fails the step if the agent is blocked", async () => {
    const { error } = await run([JSON.stringify({ kind: "BLOCKED_BY_HIGHER_PRIORITY", body: "Policy 4 forbids it." })]);
    expect(error).toMatchObject({ code: "agent_blocked", message: expect.stringContaining("Policy 4 forbids it.") });
  });
});

describe("RS-09: a follow-up turn", () => {
  const first = result({ open_defects: [{ description: "only-in-the-ir" }] }, "First body.");
  const revise = { id: "revise", sessionRef: "report", adapter: undefined, prompt: "Now in cents." };

  it.each([
    [GPT, true],
    [GEMINI, true],
    [LOCAL, undefined],
  ] as const)("gets the earlier request and body as reference, and no IR (%s, result: %s)", async (adapter, mode) => {
    model.play([result(ESCAPE, "First body."), first, result()]);
    const envelope = await runSteps([
      report({ cwd, adapter, system: "Be brief." }),
      report({ ...revise, result: mode }),
    ]);
    expect(outputOf(envelope).sessionId).toBe((envelope.steps[0]?.output as any)?.sessionId);
    const followUp = model.requests[2];
    expect(lines(followUp)).toEqual([
      expect.stringMatching(/^user: .*reference only.*\n\nWhat is the profit\?$/),
      expect.stringMatching(/^assistant: .*reference only.*\n\nFirst body\.$/),
      expect.stringMatching(/Now in cents\.$/),
    ]);
    expect(followUp?.system).toBe("Be brief.");
    expect(JSON.stringify(followUp?.body)).not.toMatch(/only-in-the-ir|secret\.txt/);
  });

  it("cannot cite the earlier result", async () => {
    const stale = citing({ path: BODY, observed: "First body." });
    model.play([first, result(citing({ path: "execution://previous" })), result(stale)]);
    const envelope = await runSteps([report({ cwd }), report(revise)]);
    expect([envelope.steps[1]?.repairs, outputOf(envelope).findings.length]).toEqual([1, 1]);
  });

  it("works with a host that takes its own turns, repairs included", async () => {
    const prompts: string[] = [];
    const agents = {
      spawn: async () => "session-1",
      resolveByLabel: () => "session-1",
      sendPromptAndWait: async (_: string, prompt: string) => void prompts.push(prompt),
      readFinalMessage: async () => [result(ESCAPE, "First body."), first, result()][prompts.length - 1],
    };
    outputOf(await runSteps([report({ cwd, adapter: "mine" }), report(revise)], { agents }));
    expect(prompts[2]).toMatch(/reference only.*What is the profit\?.*reference only.*First body\..*Now in cents\.$/s);
    expect(prompts[2]).not.toContain("only-in-the-ir");
  });
});

it("refuses a host whose replies cannot be read, before it is prompted", async () => {
  const agents = { spawn: vi.fn(), resolveByLabel: vi.fn(), sendPromptAndWait: vi.fn() };
  const { error } = await runSteps([report({ cwd, adapter: "mine" })], { agents });
  expect(error.message).toContain("needs readFinalMessage");
  expect(agents.sendPromptAndWait).not.toHaveBeenCalled();
});

describe("the standard", () => {
  const path = "contracts/standards/RESULT_STANDARD.md";

  it("is the workspace's if it has one, and else Perdure's", async () => {
    await run([result()]);
    expect(model.requests[0]?.prompt).toMatch(/# Result standard.*# Reply format/s);
    await run([result()], { cwd: newWorkspace({ [path]: "Cite the ledger." }) });
    expect(model.requests[0]?.prompt).toMatch(/^Cite the ledger\.\n\n# Reply format/);
  });

  it("is not read through a link that leads out", async () => {
    const cwd = newWorkspace({ "../standards/RESULT_STANDARD.md": "hush" });
    symlinkSync("..", join(cwd, "contracts"));
    const { error } = await run([], { cwd });
    expect([error.message, model.requests]).toEqual([expect.stringContaining("leads outside the workspace"), []]);
  });
});

it("is not taken from the cache under a stricter check than it passed", async () => {
  const entries = new Map();
  const cache = {
    get: async (key: string) => entries.get(key),
    set: async (key: string, entry: unknown) => void entries.set(key, entry),
  };
  const verdictOf = async (result_: AgentStep["result"]) =>
    outputOf(await run([result(factors(7, 13))], { result: result_, cacheable: true }, { cache, cacheKey: "k" }))
      .verdict;
  expect([await verdictOf(true), await verdictOf(true), model.requests.length]).toEqual([
    "provisional",
    "provisional",
    0,
  ]);
  expect(await verdictOf({ verifier })).toBe("verified");
});

it.each([
  [{ result: { maxRepairs: -1 } }, '"result.maxRepairs" must be an integer'],
  [{ result: { verifer: verifier } }, 'unknown field "result.verifer"'],
  [{ result: { verifier: { ...verifier, candidates: [] } } }, "no_route"],
  [{ outputSchema: verifier.tool.outputSchema }, "give one of them"],
  [{ maxRetries: 3 }, "result.maxRepairs"],
  [{ cwd: join(cwd, "gone") }, "is not a folder"],
])("refuses a mistake in the step before any call (%#)", async (fields, message) => {
  const { error } = await run([], fields as any).catch((error) => ({ error }));
  expect([error.message, model.requests]).toEqual([expect.stringContaining(message), []]);
});

it("can be written with the builder, which types what it binds", async () => {
  model.play([result(factors(7, 13), "7 × 13")]);
  expect(outputOf(await inProcessHost().run(built, undefined, { cwd }))).toBe("verified: 7 × 13");
  const workflows = readFileSync(new URL("workflows.ts", import.meta.url), "utf8");
  const errors = compile({ "right.ts": workflows, "wrong.ts": workflows.replace("solve.body", "solve.text") });
  expect(errors).toMatchObject([{ file: "wrong.ts", message: expect.stringContaining("'text' does not exist") }]);
}, 120_000);
