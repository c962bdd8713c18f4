// @module-tag slow
import { runWorkflow } from "perdure";
import { describe, expect, test, vi } from "vitest";
import { describeHosts, inProcessHost, outputOf, temporalHost } from "../support/hosts.js";
import { allowing, failing, single } from "./workflows.js";
import { config, here, KEY, play, workspace } from "./workspace.js";

const local = inProcessHost({ config });
const temporal = temporalHost(here("workflows.ts"), { config });
const gate = (number: number) => `work/permission[${number}]`;

describeHosts({ hosts: [local, temporal] }, (host) => {
  test("each request is a gate of its own, whose answer reaches the process that asked", async () => {
    const { cwd, events, answers, running } = workspace();
    const asks = [{ ask: "make" }, { together: [{ ask: "make" }, { ask: "rm -rf ." }] }, { ask: "rm -rf ." }];
    const run = await host.start(single, { cwd, prompt: play([...asks, { say: "Done." }]) });

    const { metadata } = await run.gates(gate(0));
    expect(metadata.pending?.[0]).toMatchObject({
      kind: "approval",
      reason: "permission",
      prompt: '"scripted" asks for permission: Run a command',
      artifacts: { kind: "execute", input: { command: "make" } },
    });
    await run.approve({ step: gate(0), approved: true });
    await run.gates(gate(1));
    // Neither a decision that is sent again nor an edit opens the next gate.
    await run.approve({ step: gate(0), approved: true });
    await run.approve({ step: gate(1), approved: true, value: { command: "make test" } });
    await run.until(({ logs }) => JSON.stringify(logs).includes("cannot be edited"));
    expect(answers()).toEqual(["make: allow_once"]);
    await run.approve({ step: gate(1), approved: true });
    await run.gates(gate(2));
    await run.approve({ step: gate(2), approved: false });

    expect(outputOf(await run.result()).text).toBe("Done.");
    expect(answers()).toEqual([
      "make: allow_once",
      "make: allow_once",
      "rm -rf .: reject_once",
      "rm -rf .: reject_once",
    ]);
    expect([events("start").length, events("prompt").length, running()]).toEqual([1, 1, []]);
  });

  test.each([
    ["at a gate", { ask: "make" }],
    ["in the middle of a turn", { wait: true }],
  ])("cancelling %s allows nothing, counts the cost and leaves no process", async (_, action) => {
    const { cwd, events, answers, running, saw } = workspace();
    const run = await host.start(single, { cwd, prompt: play([{ background: true, spend: 0.5 }, action]) });
    await ("ask" in action ? run.gates(gate(0)) : saw("waiting"));
    expect(running()).toHaveLength(2);
    await run.cancel();

    expect(await run.result()).toMatchObject({ status: "cancelled", metadata: { cost_usd: 0.5 } });
    expect([answers(), running(), events("cancel").length]).toEqual([[], [], "ask" in action ? 0 : 1]);
  });
});

test("no key reaches history, from a request, a reply, an error or stderr", { tags: ["temporal"] }, async () => {
  const { cwd } = workspace();
  const secret = "it is $VENDOR_API_KEY";
  const talkative = await temporal.start(single, { cwd, prompt: play([{ ask: secret }, { say: secret }]) });
  await talkative.approve({ step: gate(0), approved: true });
  const broken = await temporal.start(single, { cwd, prompt: play([{ stderr: secret, error: secret }]) });

  expect(outputOf(await talkative.result()).text).toBe("it is [redacted]");
  expect((await broken.result()).error.message).toMatch(/failed: .*it is \[redacted].*stderr.*it is \[redacted]/s);
  for (const { handle } of [talkative, broken]) {
    const history = JSON.stringify(await handle.fetchHistory(), function (key, value) {
      return this[key] instanceof Uint8Array ? Buffer.from(this[key]).toString() : value;
    }).replace(/"data":"([\w+/=]+)"/g, (_, base64) => Buffer.from(base64, "base64").toString());
    expect(history).toContain("it is [redacted]");
    expect(history).not.toContain(KEY);
  }
});

describe("policies", () => {
  test("auto-allow allows each request once, with no gate", async () => {
    const { cwd, answers } = workspace();
    outputOf(await local.run(allowing, { cwd, prompt: play([{ ask: "make" }, { ask: "make test" }]) }));
    expect(answers()).toEqual(["make: allow_once", "make test: allow_once"]);
  });

  test.each([
    [failing, {}, 'policy is "fail"'],
    [single, { kinds: ["allow_always", "reject_once"] }, "no way to allow it only once"],
  ])("a request that cannot be put to anyone fails the step (%#)", async (workflow, options, message) => {
    const { cwd, answers, running } = workspace();
    const { error } = await local.run(workflow, { cwd, prompt: play([{ ask: "make", ...options }]) });

    expect(error).toMatchObject({ code: "permission_denied", message: expect.stringContaining(message) });
    expect([answers(), running()]).toEqual([["make: cancelled"], []]);
  });

  test("runWorkflow's approve hook answers a request, and its absence is named", async () => {
    const { cwd, answers, running } = workspace();
    const args = { workflow: single, input: { cwd, prompt: play([{ ask: "make" }]) }, config };
    await runWorkflow({ ...args, approve: ({ artifacts }: any) => artifacts.input.command === "make" });
    await expect(runWorkflow(args)).rejects.toMatchObject({ code: "hook_missing" });
    expect([answers(), running()]).toEqual([["make: allow_once"], []]);
  });
});

describe("once the process that asked has gone", () => {
  async function answerLate(approved: boolean, again: object[]) {
    const space = workspace();
    const prompt = play([{ ask: "deploy" }], again, [{ say: "Done." }]);
    const run = await local.start(single, { adapter: "shortHold", cwd: space.cwd, prompt });
    await run.gates(gate(0));
    await space.emptied();
    await run.approve({ approved });
    return { ...space, run };
  }

  test("an approval allows the same request in the reloaded session, once", async () => {
    const { run, events, answers } = await answerLate(true, [{ ask: "deploy" }, { ask: "deploy" }]);
    await run.gates(gate(1));

    expect(answers()).toEqual(["deploy: allow_once"]);
    expect(events("load")).toMatchObject([{ sessionId: events("new")[0].sessionId }]);
    expect(events("prompt")[1].text).toMatch(/interrupted.*It was approved.*\n\nPLAY/s);
    await run.cancel();
    await run.result();
  });

  test("an approval allows no other request, though its title is the same", async () => {
    const { run, answers } = await answerLate(true, [{ ask: "deploy --force" }]);
    const { metadata } = await run.gates(gate(1));

    expect(metadata.pending?.[0]?.artifacts).toMatchObject({ input: { command: "deploy --force" } });
    expect(answers()).toEqual([]);
    await run.cancel();
    await run.result();
  });

  test("a rejection holds when the reloaded session asks again", async () => {
    const { run, events, answers } = await answerLate(false, [{ ask: "deploy" }, { say: "Not deployed." }]);

    expect(outputOf(await run.result()).text).toBe("Not deployed.");
    expect(answers()).toEqual(["deploy: reject_once"]);
    expect(events("prompt")[1].text).toContain("It was rejected");
  });

  test("an agent that cannot load sessions is kept for as long as it takes, and is session_lost if it dies", async () => {
    const { cwd, events } = workspace();
    const run = await local.start(single, { adapter: "forgetful", cwd, prompt: play([{ ask: "a" }, { ask: "b" }]) });
    await run.gates(gate(0));
    await run.approve({ approved: true });
    await run.gates(gate(1));
    const [{ pid, watchdog }] = events("start");
    process.kill(pid, "SIGKILL");
    await vi.waitFor(() => expect(() => process.kill(watchdog, 0)).toThrow(), 60_000);
    await run.approve({ approved: true });

    expect((await run.result()).error).toMatchObject({ code: "session_lost" });
  });
});
