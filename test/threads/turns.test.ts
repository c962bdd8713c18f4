import { randomUUID } from "node:crypto";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { createClient } from "perdure/client";
import { testRun, testThreads } from "perdure/testing";
import { afterAll, beforeEach, expect, test } from "vitest";
import { lines, runSteps, useEndpoint } from "../agents/endpoint.js";
import { describeHosts, inProcessHost, outputOf, temporalHost } from "../support/hosts.js";
import { until } from "../support/until.js";
import { call, down, echo, said } from "./support.js";
import * as workflows from "./workflows.js";

const model = await useEndpoint();
const temporal = temporalHost(new URL("./workflows.ts", import.meta.url).pathname);
const { address, taskQueue, home } = temporal;
const inProcess = inProcessHost({ config: { storage: { dir: join(home, "storage") } } });
const client = createClient({ address, taskQueue, home });
afterAll(client.close);

let chat: string;
beforeEach(() => {
  chat = randomUUID();
});
const thread = async (name = chat) => said(await client.threads.get(name));
const isWaiting = ({ logs }: any) => logs.some(({ message }: any) => message.startsWith("waiting for the thread"));

describeHosts({ hosts: [inProcess, temporal] }, (host) => {
  const say = (text?: string, name = chat) => host.run(workflows.chat, { chat: name, text });

  test("each run goes on from the last, and another thread knows nothing of them", async () => {
    model.play([call("refund"), "Refunded. 🎉", "You asked for a refund.", "Hello."]);
    const first = await say("Refund order 7.");
    expect(outputOf(first)).toBe("Refunded. 🎉");
    expect(outputOf(await say("What did I ask?"))).toBe("You asked for a refund.");
    await say("Hi.", `${chat}/../other`);

    const before = ["user: Refund order 7.", "assistant: refund()", "tool: refund: 7", "assistant: Refunded. 🎉"];
    expect(await thread()).toEqual([...before, "user: What did I ask?", "assistant: You asked for a refund."]);
    expect([model.requests[2].system, model.requests[2].messages.length]).toEqual(["Be kind.", 5]);
    expect(lines(model.requests[3])).toEqual(["user: Hi."]);
    expect(await thread("nobody's")).toEqual([]);
  });

  test("a parked holder keeps the thread, and the others get it in the order in which they asked", async () => {
    model.play((request) => (request.index === 0 ? call("close") : echo(request)));
    const holder = await host.start(workflows.chat, { chat, text: "Close it." });
    await holder.gates("reply/close[0]");
    const waiters = [];
    for (const text of ["1", "2", "3", "4"]) {
      waiters.push(await host.start(workflows.chat, { chat, text }));
      await waiters.at(-1)?.until(isWaiting);
    }
    expect((await thread()).slice(0, 2)).toEqual(["user: Close it.", "assistant: close()"]);
    expect(model.requests).toHaveLength(1);

    await waiters[1].cancel();
    expect((await waiters[1].result()).status).toBe("cancelled");
    await holder.approve({ approved: true });
    await Promise.all(waiters.map((run) => run.result()));
    expect((await thread()).slice(2)).toEqual([
      ...["tool: close: 7", "assistant: Re close: 7"],
      ...["1", "3", "4"].flatMap((text) => [`user: ${text}`, `assistant: Re ${text}`]),
    ]);
  });

  test("a map's items take turns", async () => {
    model.play(echo);
    outputOf(await host.run(workflows.crowd, { chat }));
    const messages = await thread();
    const prompts = messages.filter((_, index) => index % 2 === 0).map((line) => line.slice(-1));
    expect(prompts.toSorted()).toEqual(["a", "b", "c", "d", "e"]);
    expect(messages).toEqual(prompts.flatMap((text) => [`user: ${text}`, `assistant: Re ${text}`]));
  });

  test("a turn that fails leaves its prompt, its calls and its text so far", async () => {
    model.play([call("refund"), { text: "I have refund", breaks: "reset" }, "Yes."]);
    expect((await say("Refund it.")).error.code).toBe("model_unavailable");
    await say("Did it work?");
    const kept = ["user: Refund it.", "assistant: refund()", "tool: refund: 7", "assistant: I have refund"];
    expect(await thread()).toEqual([...kept, "user: Did it work?", "assistant: Yes."]);
    expect(model.requests[2].messages).toHaveLength(5);
  });

  test("cancelling in the middle of a reply keeps the refund and the partial text, for a valid next request", async () => {
    let isSent = false;
    const hold = { after: "I have refunded", until: () => new Promise(() => (isSent = true)) };
    model.play([call("refund"), { text: "I have refunded order 7.", hold }, "It went through."]);
    const run = await host.start(workflows.chat, { chat, text: "Refund it." });
    await until(() => isSent);
    // A round trip through the endpoint's socket, so that this process has read what was sent before.
    await fetch(model.url).then((response) => response.text());
    await run.cancel();
    expect((await run.result()).status).toBe("cancelled");
    expect(outputOf(await say("Did it work?"))).toBe("It went through.");
    expect(lines(model.requests[2])).toEqual([
      ...["user: Refund it.", "assistant: ", "tool: refund: 7", "assistant: I have refunded", "user: Did it work?"],
    ]);
  });

  test("a call that is cancelled at its gate reads as one that was not made", async () => {
    model.play([{ toolCalls: ["refund", "close", "refund"].flatMap((name) => call(name).toolCalls) }, "Still open."]);
    const run = await host.start(workflows.chat, { chat, text: "Close it." });
    await run.gates("reply/close[1]");
    await run.cancel();
    await run.result();
    const notCalled = "tool: not_called: the turn ended before this call was made";
    const results = ["tool: refund: 7", notCalled, notCalled];
    expect((await thread()).slice(2)).toEqual(results);
    expect(outputOf(await say("Is it closed?"))).toBe("Still open.");
    expect(lines(model.requests[1])?.slice(2, 5)).toEqual(results);
  });

  test("a step with no prompt answers one that is waiting, and is refused where none is", async () => {
    model.play([down, "Here I am."]);
    expect((await say()).error.message).toContain('there is no "prompt", and the conversation is empty');
    await say("Hello?");
    expect(outputOf(await say())).toBe("Here I am.");
    expect((await say()).error.message).toContain("the conversation ends with a reply");
    expect(await thread()).toEqual(["user: Hello?", "assistant: Here I am."]);
    expect(model.requests).toHaveLength(2);
  });

  test("a tool that ends the turn hands the thread to another agent, with no made-up message", async () => {
    model.play([{ text: "One moment.", ...call("transfer") }, "It is $5."]);
    expect(outputOf(await host.run(workflows.handOff, { chat }))).toEqual(["One moment.", "tool_calls", "It is $5."]);
    expect([model.requests[1].system, lines(model.requests[1])]).toEqual([
      "Billing.",
      ["user: My bill?", "assistant: One moment.", "tool: transfer: 7"],
    ]);
  });

  test("a run that waits does not come between the two steps of a hand-off", async () => {
    let waiter: any;
    model.play(async (request) => {
      if (request.index > 0) return echo(request);
      waiter = await host.start(workflows.chat, { chat, text: "Hello?" });
      await waiter.until(isWaiting);
      return call("transfer");
    });
    outputOf(await host.run(workflows.handOff, { chat }));
    await waiter.result();
    expect((await thread()).slice(3)).toEqual(["assistant: Re transfer: 7", "user: Hello?", "assistant: Re Hello?"]);
  });

  test("a sub-agent fails if it asks for its caller's thread, or if two ask for each other's", async () => {
    model.play((request) => (request.index === 0 ? call("inner", chat) : echo(request)));
    expect(outputOf(await host.run(workflows.outer, { chat, text: "Go." }))).toContain("thread_deadlock");

    const [a, b] = [`${chat} a`, `${chat} b`];
    model.play(async (request) => {
      if (request.messages.length > 1 || request.prompt === "Inner.") return echo(request);
      await until(() => model.requests.length >= 2);
      return call("inner", request.prompt);
    });
    const ended = await Promise.all([
      host.run(workflows.outer, { chat: a, text: b }),
      host.run(workflows.outer, { chat: b, text: a }),
    ]);
    expect(ended.map(outputOf).join()).toContain("thread_deadlock");
  });

  test("messages seed a thread only while it is empty, and a thread's messages can be given to a step", async () => {
    model.play([call("refund"), "Done.", "Ada.", "Still Ada.", "Bye."]);
    await say("Refund it.", `${chat} 1`);
    const { messages } = await client.threads.get(`${chat} 1`);
    outputOf(await host.run(workflows.seeded, { chat, messages, text: "Who am I?" }));
    outputOf(await host.run(workflows.seeded, { chat, messages: [{ role: "user", content: "Lost." }], text: "Now?" }));
    expect(await thread()).toEqual([
      ...said({ messages }),
      ...["user: Who am I?", "assistant: Ada.", "user: Now?", "assistant: Still Ada."],
    ]);

    const own = [{ role: "system", content: "Be brief." }, ...messages, { role: "user", content: "Thanks." }];
    expect(outputOf(await host.run(workflows.stateless, own))).toBe("Bye.");
    expect([model.requests[4].system, model.requests[4].messages.length]).toEqual(["Be brief.", 5]);
  });

  test("a bad name or bad messages fail the step before any spend, and leave the thread free", async () => {
    model.play(["Fine."]);
    for (const name of ["", 7, null, "é".repeat(501)]) {
      const { error } = await host.run(workflows.chat, { chat: name, text: "Hi." });
      expect(error.message).toContain(
        "step 'reply': input_invalid — a thread's name must be a string of 1 to 1000 bytes",
      );
    }
    const { error } = await host.run(workflows.seeded, { chat, messages: [{ role: "bot", content: "" }], text: "Hi." });
    expect(error.message).toContain("step 'reply': input_invalid — messages[0].role is");
    expect(outputOf(await say("Hi."))).toBe("Fine.");
  });

  test("names that differ only in awkward characters are different threads", async () => {
    model.play(echo);
    const names = ["\ud83d", "\ufffd", "..", "/", "A", "a", "\0", "é", "e\u0301"].map((end) => chat + end);
    await Promise.all(names.map((name, index) => say(String(index), name)));
    for (const [index, name] of names.entries())
      expect(await thread(name)).toEqual([`user: ${index}`, `assistant: Re ${index}`]);
  });
});

test("a prompt or a result that a provider's moderation blocks does not fail the thread's later turns", async () => {
  const blocked = { status: 400, body: { error: { code: "content_filter", message: "The response was filtered." } } };
  model.play(({ body, prompt, messages }) => {
    if (/Rude|refund: 7/.test(JSON.stringify(body))) return blocked;
    return messages.at(-1).role === "user" && prompt.endsWith("Refund.") ? call("refund") : "Fine.";
  });
  const steps = [{ ...workflows.chat.steps[0], adapter: "openai/gpt-4o" }];
  const say = (text: string) => inProcess.run({ ...workflows.chat, steps }, { chat, text });
  for (const text of ["Rude.", "Refund."]) {
    expect((await say(text)).error).toMatchObject({ code: "model_failed", data: { reason: "input_filtered" } });
    expect(outputOf(await say("Hello?"))).toBe("Fine.");
  }
  expect(lines(model.requests.at(-1))).toContain("tool: The call succeeded, but a filter keeps its result from you.");
});

test("a coding agent is refused a thread", async () => {
  const agents = { spawn: async () => "s", sendPromptAndWait: async () => {}, resolveByLabel: () => undefined };
  const { error } = await runSteps([{ kind: "agent", id: "a", adapter: "codex", prompt: "Go.", thread: "t" }], {
    agents,
  });
  expect(error.message).toContain('invalid_workflow — "thread" needs a model, and "codex" keeps its own conversation');
});

test("runWorkflow writes only threads to the config's storage", async () => {
  const dir = join(home, "in-process");
  const config = { storage: { dir } };
  const large = { kind: "transform", id: "large", compute: () => "x".repeat(600_000) };
  model.play(["One."]);
  outputOf(await runSteps([{ ...workflows.chat.steps[0], thread: "t", prompt: "Hi." }, large], { config }));
  expect(readdirSync(join(dir, "values"))).toHaveLength(1);
});

test("a thread that no step takes over is given up as the run ends, or after 30 s", async () => {
  const [triage] = workflows.handOff.steps;
  const options = { input: { chat }, model: [call("transfer")], threads: testThreads() };
  expect((await testRun({ id: "ends", steps: [triage] }, options)).elapsedMs).toBe(0);

  const inChild = { kind: "subworkflow", id: "child", workflow: workflows.chat } as const;
  const run = await testRun(
    { id: "goes-on", steps: [triage, inChild] },
    { ...options, input: { chat, text: "Hi." }, model: [call("transfer"), "Hello."] },
  );
  expect([run.output, run.elapsedMs]).toEqual(["Hello.", 30_000]);
});
