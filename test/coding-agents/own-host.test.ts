import { runWorkflow, ToolError } from "perdure";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { describeHosts, inProcessHost, outputOf, temporalHost } from "../support/hosts.js";
import { until } from "../support/until.js";
import { MemoryHost } from "./memory-host.js";
import { allowing, eachFollowed, paused, single, structured, work } from "./workflows.js";
import { here, KEY } from "./workspace.js";

const mine = new MemoryHost();
const input = { adapter: "mine", cwd: "/repo", prompt: "Hello." };
const hosts = [inProcessHost({ agents: mine }), temporalHost(here("workflows.ts"), { config: { adapters: { mine } } })];

beforeEach(() => void mine.reset());

describeHosts({ hosts }, (host) => {
  test("a step spawns a session, prompts it, hands it the policy and binds its final message", async () => {
    const envelope = await host.run(allowing, input);

    expect(outputOf(envelope)).toEqual({ sessionId: "sess_0", text: "re: Hello." });
    expect(envelope.steps[0]).toMatchObject({ adapter: "mine", stop_reason: "completed", cost_usd: 0.25 });
    expect([...mine.sessions.values()]).toMatchObject([
      {
        adapter: "mine",
        opts: { cwd: "/repo", stepId: "work" },
        prompts: ["Hello."],
        policies: [{ awaiting: "auto-allow" }],
      },
    ]);
  });

  test("items that share a label each go on with their own session, and pay for each prompt once", async () => {
    const envelope = await host.run(eachFollowed, input, { maxTotalCostUsd: 10 });

    expect(mine.prompts.sort()).toEqual([
      ["a", "second", "third"],
      ["b", "second", "third"],
    ]);
    expect(envelope.metadata.cost_usd).toBe(1.5);
  });

  test("a session that the host has forgotten is session_lost", async () => {
    const run = await host.start(paused, input);
    await run.gates("pause");
    mine.reset();
    await run.approve({ approved: true });

    expect((await run.result()).error.code).toBe("session_lost");
    expect(mine.prompts).toEqual([]);
  });

  test("a run is cancelled though its host never returns, and the cost so far is counted", async () => {
    mine.reset({ reply: () => new Promise(() => {}) });
    const run = await host.start(single, input);
    await until(() => mine.prompts.flat().length);
    await run.cancel();
    expect(await run.result()).toMatchObject({ status: "cancelled", metadata: { cost_usd: 0.25 } });
  });
});

describe("runWorkflow", () => {
  const run = (workflow: any, args: object = {}) => runWorkflow({ workflow, input, agents: mine, ...args });
  const bare = {
    spawn: (adapter: string, opts: object) => mine.spawn(adapter, opts),
    sendPromptAndWait: (id: string, prompt: string) => mine.sendPromptAndWait(id, prompt),
    resolveByLabel: () => undefined,
  };

  test("gives spawn the run's cwd and workspaceSlug, whatever the adapter is called", async () => {
    await run(single, { input: { adapter: "anthropic/any", prompt: "Hello." }, cwd: "/run", workspaceSlug: "acme" });
    const { adapter, opts } = mine.sessions.get("sess_0") ?? {};
    expect([adapter, opts]).toEqual(["anthropic/any", { cwd: "/run", workspaceSlug: "acme", stepId: "work" }]);
  });

  test("needs only the three methods that are not optional", async () => {
    expect((await run(single, { agents: bare })).output).toEqual({ sessionId: "sess_0", text: "" });
  });

  test.each([
    [structured, {}, "no_route", "readFinalMessage"],
    [single, { maxTotalCostUsd: 1 }, "price_unknown", "readCostUsd"],
  ])("refuses what a host lacks the method for, before it spawns (%#)", async (workflow, args, code, method) => {
    const refusal = { code, message: expect.stringContaining(method) };
    await expect(run(workflow, { agents: bare, ...args })).rejects.toMatchObject(refusal);
    expect(mine.sessions.size).toBe(0);
  });

  test("takes the config's price for a host that reports none", async () => {
    const config = { prices: { mine: { perTurn: 0.4 } } };
    expect((await run(single, { agents: bare, config, maxTotalCostUsd: 1 })).envelope.metadata.cost_usd).toBe(0.4);
  });

  test("does not take a cost that is no number for nothing", async () => {
    mine.reset({ costPerPrompt: Number.NaN });
    await expect(run(single, { maxTotalCostUsd: 1 })).rejects.toMatchObject({ code: "price_unknown" });
  });

  test("fails with what the host throws, without a key, and pays for that turn", async () => {
    vi.stubEnv("VENDOR_API_KEY", KEY);
    mine.reset({ reply: () => Promise.reject(new Error(`${KEY} is out of credit`)) });
    const error = await run(single).catch((error) => error);
    vi.unstubAllEnvs();

    expect(error.message).toBe("step 'work': agent_failed — [redacted] is out of credit");
    expect([error.envelope.metadata.cost_usd, mine.prompts]).toEqual([0.25, [["Hello."]]]);
  });

  test("repeats a retryable ToolError in the same session", async () => {
    const busy = new ToolError({ code: "busy", message: "try later", retryable: true, retryAfterMs: 1 });
    mine.reset({ reply: () => (mine.prompts.flat().length === 1 ? Promise.reject(busy) : "Done.") });
    const { output, envelope } = await run(single);
    expect([output, envelope.metadata.cost_usd]).toEqual([{ sessionId: "sess_0", text: "Done." }, 0.5]);
  });

  test("gives up on a host that outlasts timeoutMs", async () => {
    mine.reset({ reply: () => new Promise(() => {}) });
    await expect(run({ id: "slow", steps: [work({ timeoutMs: 20 })] })).rejects.toMatchObject({ code: "timeout" });
  });
});
