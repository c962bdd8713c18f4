// @module-tag slow
import { readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { runWorkflow } from "perdure";
import { afterEach, describe, expect, test, vi } from "vitest";
import { afterExternalTurn } from "../../dist/contracts/agents/stop-reasons.js";
import { inProcessHost, outputOf } from "../support/hosts.js";
import { followed, single, structured, work } from "./workflows.js";
import { config, KEY, play, scratchFolder, workspace } from "./workspace.js";

const host = inProcessHost({ config });
const only = (fields: object) => ({ id: "only", steps: [work(fields)] });

afterEach(() => void vi.unstubAllEnvs());

describe("a turn", () => {
  test("binds the last message, records its reason and cost, and leaves no process", async () => {
    const { cwd, events, running } = workspace();
    const usage = { inputTokens: 10, outputTokens: 4, thoughtTokens: 1, cachedReadTokens: 7 };
    const prompt = play([
      { say: "Let me look." },
      { ask: "ls", background: true },
      { say: "All " },
      { say: "done.", spend: 0.25, respond: { usage } },
    ]);
    const envelope = await host.run(only({ policy: { awaiting: "auto-allow" } }), { cwd, prompt });

    expect(outputOf(envelope)).toEqual({ sessionId: events("new")[0].sessionId, text: "All done." });
    expect(envelope.steps[0]).toMatchObject({
      adapter: "scripted",
      stop_reason: "completed",
      raw_stop_reason: "end_turn",
      cost_usd: 0.25,
      usage: { input_tokens: 10, output_tokens: 5, cache_read_tokens: 7 },
    });
    expect(events("prompt")[0].text).toBe(prompt);
    expect(events("child")).toHaveLength(1);
    expect(running()).toEqual([]);
  });

  test("carries a large prompt, a large reply and an image, and refuses a PDF", async () => {
    const { cwd, events } = workspace();
    const prompt = `${"x".repeat(100_000)}\n${play([{ say: "é", times: 200_000 }])}`;
    const sending = (mediaType: string, data: Uint8Array) => only({ files: () => [{ mediaType, data }] });
    const png = Uint8Array.of(0x89, 0x50, 0x4e, 0x47, 0x0d, 0x0a, 0x1a, 0x0a);

    expect(outputOf(await host.run(sending("image/png", png), { cwd, prompt })).text).toBe("é".repeat(200_000));
    const blocks = [{ type: "image", mimeType: "image/png", data: Buffer.from(png).toString("base64") }];
    expect(events("prompt")).toMatchObject([{ text: prompt, blocks }]);

    const { error } = await host.run(sending("application/pdf", Buffer.from("%PDF-1.4")), { cwd, prompt });
    expect(error).toMatchObject({ code: "input_invalid", message: expect.stringContaining("name it in the prompt") });
  });

  test("is told the schema, and is prompted again in the same session when its reply does not fit", async () => {
    const { cwd, events } = workspace();
    const prompt = play([{ say: '{"n":"one"}' }], [{ say: '```json\n{"n":1}\n```' }]);
    const { sessionId, output } = outputOf(await host.run(structured, { cwd, prompt }));

    expect(output).toEqual({ n: 1 });
    expect(events("prompt")).toMatchObject([{ sessionId }, { sessionId }]);
    expect(events("prompt")[0].text).toMatch(/^Be brief\.\n\nPLAY .*JSON Schema.*"n":\{"type":"number"\}/s);
  });

  test("that outlasts timeoutMs is killed with its children, though it ignores the cancellation", async () => {
    const prompt = play([{ background: true, spend: 0.5, wait: "for ever" }]);
    /** The agent's start counts against the timeout, so a machine on which it used that up gets a longer one. */
    async function timeOut(timeoutMs: number) {
      const space = workspace();
      const envelope = await host.run(only({ timeoutMs }), { cwd: space.cwd, prompt });
      const startedInTime = space.events("waiting").length > 0 || envelope.error.code !== "timeout";
      return startedInTime ? { ...space, ...envelope } : timeOut(timeoutMs * 2);
    }
    const { error, metadata, events, running } = await timeOut(3_000);

    expect(error.code).toBe("timeout");
    expect([events("child").length, events("cancel").length, metadata.cost_usd]).toEqual([1, 1, 0.5]);
    expect(running()).toEqual([]);
  });

  test("that crashes is tried again only under a retry policy, and then in its own session", async () => {
    const { cwd, events } = workspace();
    const prompt = play([{ spend: 0.1 }, { exit: 3 }], [{ say: "Recovered.", spend: 0.2 }]);
    const envelope = await host.run(only({ retry: { initialMs: 1 } }), { cwd, prompt });

    expect(outputOf(envelope)).toEqual({ sessionId: events("new")[0].sessionId, text: "Recovered." });
    expect(envelope.metadata.cost_usd).toBe(0.3);
  });
});

describe("stop reasons", () => {
  test.each([
    ["end_turn", { reason: "completed", action: "end" }],
    [undefined, { reason: "completed", action: "end" }],
    ["max_tokens", { reason: "max_tokens", code: "output_truncated" }],
    ["max_turn_requests", { reason: "pause", code: "continuation_limit" }],
    ["refusal", { reason: "refusal", code: "agent_stopped" }],
    ["cancelled", { reason: "cancelled", action: "cancel" }],
    ["tool_use", { reason: "tool_calls", code: "agent_stopped" }],
    ["_novel", { reason: "unknown", code: "agent_stopped" }],
  ])("%s leads to %j", (raw, next) => {
    expect(afterExternalTurn(raw)).toMatchObject(next);
  });

  test("a reply that was cut off fails, is paid for, and gets no made-up prompt", async () => {
    const { cwd, events } = workspace();
    const prompt = play([{ say: "The first half", spend: 0.1, respond: { stopReason: "max_tokens" } }]);
    const { error, steps } = await host.run(single, { cwd, prompt });

    expect(error).toMatchObject({ code: "output_truncated", data: { stop_reason: "max_tokens" } });
    expect(steps[0]).toMatchObject({ stop_reason: "max_tokens", cost_usd: 0.1 });
    expect(events("prompt")).toHaveLength(1);
  });
});

describe("sessions and cost", () => {
  // The second turn costs more than the first, so a total that has started again cannot be told by its size.
  const prompt = play([{ say: "One.", spend: 0.25 }], [{ say: "Two.", spend: 0.5 }]);

  test.each(["scripted", "restarting"])(
    "sessionRef loads the session, and %s totals are counted once",
    async (adapter) => {
      const { cwd, events } = workspace();
      const envelope = await host.run(followed, { adapter, cwd, prompt }, { maxTotalCostUsd: 5 });

      const { sessionId } = events("new")[0];
      expect(outputOf(envelope)).toEqual({ work: { sessionId, text: "One." }, more: { sessionId, text: "Two." } });
      expect(envelope.steps.map(({ cost_usd }) => cost_usd)).toEqual([0.25, 0.5]);
    },
  );

  test("a session that the agent no longer has is session_lost", async () => {
    const { cwd, events } = workspace();
    const forget = () => {
      for (const file of readdirSync(cwd)) if (file.endsWith(".session")) rmSync(join(cwd, file));
    };
    const run = runWorkflow({ workflow: followed, input: { cwd, prompt }, config, onStepComplete: forget });

    await expect(run).rejects.toMatchObject({ code: "session_lost", step: "more" });
    expect(events("new")).toHaveLength(1);
  });

  test("the cap is checked before each turn, at the config's price", async () => {
    const { cwd, events } = workspace();
    const { error } = await host.run(followed, { adapter: "flat", cwd, prompt }, { maxTotalCostUsd: 0.2 });

    expect(error.code).toBe("budget_exceeded");
    expect(error.message).toContain("run spend $0.30 >= cap $0.2");
    expect(events("prompt")).toHaveLength(1);
  });

  test("tokens are priced by the config", async () => {
    const { cwd } = workspace();
    const prompt = play([{ respond: { usage: { inputTokens: 100_000, outputTokens: 10_000 } } }]);
    const { metadata } = await host.run(single, { adapter: "metered", cwd, prompt }, { maxTotalCostUsd: 1 });
    expect(metadata.cost_usd).toBe(0.3);
  });

  test.each([
    ["silent", 0],
    ["gemini-cli", 0],
    ["scripted", 1],
    ["metered", 1],
  ])("under a cap, %s with no cost is refused after %i turns", async (adapter, turns) => {
    const { cwd, events } = workspace();
    const { error } = await host.run(single, { adapter, cwd, prompt: play([]) }, { maxTotalCostUsd: 1 });

    expect(error).toMatchObject({ code: "price_unknown", message: expect.stringContaining(`"${adapter}": { perTurn`) });
    expect(events("start")).toHaveLength(turns);
  });
});

describe("mistakes", () => {
  test.each([
    ["claude-code", "`claude-agent-acp`.*npm install -g @agentclientprotocol/claude-agent-acp"],
    ["gemini-cli", "`gemini`.*npm install -g @google/gemini-cli"],
    ["opencode", "`opencode`.*npm install -g opencode-ai"],
  ])("a missing %s says what to install, and is not looked for in the step's folder", async (adapter, advice) => {
    const cwd = scratchFolder();
    for (const name of ["claude-agent-acp", "gemini", "opencode"]) writeFileSync(join(cwd, name), "", { mode: 0o755 });
    vi.stubEnv("PATH", ".");
    const { error } = await host.run(single, { adapter, cwd, prompt: "Hello." });
    expect(error).toMatchObject({ code: "no_route", message: expect.stringMatching(advice) });
  });

  test.each([
    [{ command: "node", arg: [] }, "no_route", 'unknown field "arg"'],
    [{ command: "node", env: KEY }, "no_route", '"env" must be an object of strings'],
    [{ spawn() {} }, "no_route", "sendPromptAndWait, resolveByLabel"],
    [{ command: process.execPath, args: ["-p", "'hello'"] }, "agent_failed", "exited with status 0"],
  ])("the adapter %j is named as the fault", async (mine, code, message) => {
    const { error } = await host.run(single, { adapter: "mine", prompt: "Hi." }, { config: { adapters: { mine } } });
    expect(error).toMatchObject({ code, message: expect.stringContaining(message) });
    expect(error.message).not.toContain(KEY);
  });

  test("a cwd that is no folder is named", async () => {
    const { error } = await host.run(single, { cwd: "/no/such/folder", prompt: "Hello." });
    expect(error).toMatchObject({ code: "input_invalid", message: expect.stringContaining("/no/such/folder") });
  });

  test("an agent that is not logged in says so, and is not tried again", async () => {
    const { cwd, events } = workspace();
    const prompt = play([{ error: "bad key $VENDOR_API_KEY", code: -32000 }]);
    const { error } = await host.run(only({ retry: {} }), { cwd, prompt });

    expect(error).toMatchObject({ code: "no_route", message: expect.stringMatching(/not logged in.*key \[redacted]/) });
    expect(events("start")).toHaveLength(1);
  });

  test("a crash shows the end of stderr without its keys, and is not tried again", async () => {
    const { cwd, events } = workspace();
    const stderr = "401 for $VENDOR_API_KEY, and for sk-ant-from-a-login-file-0123";
    const { error } = await host.run(single, { cwd, prompt: play([{ stderr, exit: 3 }]) });

    expect(error.code).toBe("agent_failed");
    expect(error.message).toMatch(/exited with status 3.*401 for \[redacted], and for \[redacted]$/s);
    expect(events("start")).toHaveLength(1);
  });

  test("the agent inherits the worker's variables, but not those that reach Temporal or Perdure's data", async () => {
    const { cwd } = workspace();
    for (const name of ["GREETING", "TEMPORAL_NAMESPACE", "PERDURE_NOTE"]) vi.stubEnv(name, "set");
    const prompt = play([{ say: "$GREETING $TEMPORAL_NAMESPACE $PERDURE_NOTE" }]);
    const bare = { adapters: { scripted: { ...config.adapters.scripted, inheritEnv: false } } };

    expect(outputOf(await host.run(single, { cwd, prompt })).text).toBe("set unset unset");
    expect(outputOf(await host.run(single, { cwd, prompt }, { config: bare })).text).toBe("unset unset unset");
  });
});
