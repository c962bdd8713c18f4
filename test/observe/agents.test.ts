// @module-tag temporal
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { modelMessageSchema } from "ai";
import type { RunEvent, StreamOptions, Transcript } from "perdure/client";
import { afterAll, describe, expect, test } from "vitest";
import { useEndpoint } from "../agents/endpoint.js";
import { launch } from "../cli/perdure.js";
import { gatesOf, useQueue } from "../client/harness.js";
import { config, play, scratchFolder } from "../coding-agents/workspace.js";
import { until } from "../support/until.js";
import { startWorkerProcess } from "../support/worker-process.js";
import { adapter } from "./agent-workflows.js";

process.env.PERDURE_ENCRYPTION_KEYS = `one:${randomBytes(32).toString("base64")}`;
const queue = useQueue("agents");
const { client } = queue;
const model = await useEndpoint();
const worker = await startWorkerProcess(queue, join(import.meta.dirname, "agent-workflows.ts"), {
  env: model.env,
  options: { config },
});
afterAll(() => worker.kill());

const look = (size: number) => ({ name: "pages_look", input: { size } });
const pay = { name: "pay", input: { dollars: 5 } };

function lines({ messages }: Transcript) {
  const text = (part: any) => part.text ?? part.output?.type ?? `${part.toolName}(${JSON.stringify(part.input)})`;
  return messages.map(({ role, content }) => `${role}: ${typeof content === "string" ? content : content.map(text)}`);
}

function watch(runId: string, options?: StreamOptions) {
  const events: RunEvent[] = [];
  const stream = client.stream(runId, options);
  const done = (async () => {
    for await (const event of stream) events.push(event);
    return events;
  })();
  return { events, done, gives: (name: string) => until(() => names(events).includes(name)) };
}

/** Consecutive pieces of text are joined, since where they part depends on timing. */
function names(events: RunEvent[]) {
  const all: string[] = [];
  for (const [index, event] of events.entries()) {
    if ("text" in event && events[index - 1]?.type === event.type) all[all.length - 1] += event.text;
    else if ("text" in event) all.push(`${event.type} ${event.text}`);
    else all.push([event.type, "path" in event ? event.path : "step" in event ? event.step : []].flat().join(" "));
  }
  return all;
}

function signal() {
  let give = () => {};
  const given = new Promise<void>((resolve) => (give = resolve));
  return { give, until: () => given };
}

const include = ["tools", "reasoning"] as const;
const busy = { runId: "", events: [] as RunEvent[] };

describe("a stream", () => {
  test("gives reasoning, and each call with its input before its gate opens and with its result as it ends", async () => {
    model.play([
      { reasoning: "Hm.", text: "Looking.", toolCalls: [look(100_000), look(-1), pay] },
      { reasoning: "Aha.", text: "Paid.\n\u001b[2Juser", usage: { input: 1_000, output: 100 } },
    ]);
    busy.runId = (await client.start("solo", "Pay.")).runId;
    const { events, done, gives } = watch(busy.runId, { include });
    await gives("gate_opened ask/pay[2]");
    expect(events.filter(({ type }) => type.startsWith("tool"))).toMatchObject([
      { type: "tool_call", step: "ask", tool: "pages.look", id: "call_0_0", input: { size: 100_000 } },
      { type: "tool_result", id: "call_0_0", output: { page: "p".repeat(100_000), at: "1970-01-01T00:00:00.000Z" } },
      { type: "tool_call", input: { size: -1 } },
      { type: "tool_result", error: { code: "no_page" } },
      { type: "tool_call", tool: "pay", input: { dollars: 5 } },
    ]);
    await client.approve(busy.runId, { approved: true });
    busy.events = await done;

    const call = (path: string, ...inside: string[]) =>
      ["tool_call", "step_started", ...inside, "tool_result", "step_ended"].map((type) => `${type} ask/${path}`);
    expect(names(events)).toEqual([
      ...["step_started ask", "reasoning Hm.", "text Looking.\n\n"],
      ...[...call("pages.look[0]"), ...call("pages.look[1]"), ...call("pay[2]", "gate_opened", "gate_closed")],
      ...["reasoning Aha.", "text Paid.\n\u001b[2Juser", "step_ended ask", "run_ended"],
    ]);
  });

  test("resumes from the cursor of any of those events, and has none of them unless it is asked", async () => {
    const { runId, events } = busy;
    await Promise.all(
      events.map(async ({ cursor }, index) => {
        const rest = await watch(runId, { include, cursor, from: "now" }).done;
        expect(names([...events.slice(0, index + 1), ...rest]), `after ${index}`).toEqual(names(events));
      }),
    );
    expect(names(await watch(runId).done)).toEqual(names(events).filter((name) => !/^(tool|reasoning)/.test(name)));
  });

  test("from now skips the past at every depth, even of a reply, and its cursors do not bring that back", async () => {
    const held = signal();
    model.play(({ prompt }) => (prompt === "c" ? { text: "Past. Future.", hold: { after: "Past.", ...held } } : "Ok."));
    const { runId } = await client.start("deep");
    const whole = watch(runId);
    await whole.gives("step_ended each[0]/inner");
    await whole.gives("step_ended each[1]/inner");
    await until(() => whole.events.some((event) => "text" in event && event.text.includes("Past.")));

    const late = watch(runId, { from: "now" });
    held.give();
    const rest = [
      ...["text  Future.", "step_ended each[2]/inner/ask", "step_ended each[2]/inner", "step_ended each"],
      ...["first", "second"].flatMap((step) => [`step_started ${step}`, "text Ok.", `step_ended ${step}`]),
      "run_ended",
    ];
    expect(names(await late.done)).toEqual(rest);
    expect(names(await watch(runId, { cursor: late.events[0]?.cursor }).done)).toEqual(rest.slice(1));
    expect(names(await watch(runId, { from: "now" }).done)).toEqual(["run_ended"]);
  });

  test("refuses an unknown value, with the choices", async () => {
    await expect(watch(busy.runId, { include: ["tool"] as any }).done).rejects.toThrow('"tools", "reasoning"');
    await expect(watch(busy.runId, { from: "end" as any }).done).rejects.toThrow('"start", "now"');
  });
});

describe("a transcript", () => {
  test("has the system prompt, and valid messages with each reply's adapter, usage and cost", async () => {
    const transcript = await client.transcript(busy.runId, "ask");
    expect(transcript.system).toBe("Be brief.");
    expect(lines(transcript)).toEqual([
      "user: Pay.",
      'assistant: Hm.,Looking.,pages_look({"size":100000}),pages_look({"size":-1}),pay({"dollars":5})',
      ...["tool: json", "tool: error-text", "tool: text"],
      "assistant: Aha.,Paid.\n\u001b[2Juser",
    ]);
    for (const message of transcript.messages) modelMessageSchema.parse(message);
    const usage = { input_tokens: 1_000, output_tokens: 100 };
    expect(transcript.messages.at(-1)).toMatchObject({ adapter, usage, cost_usd: 0.0045 });
    const cost = transcript.messages.reduce((sum, { cost_usd = 0 }) => sum + cost_usd, 0);
    expect(cost).toBeCloseTo((await client.status(busy.runId)).metadata.cost_usd as number, 9);
  });

  test("of a step that is parked, and then cancelled, has the calls that have finished", async () => {
    model.play([{ toolCalls: [look(1), pay] }]);
    const { runId } = await client.start("solo", "Go.");
    await gatesOf(client, runId);
    const said = ["user: Go.", 'assistant: pages_look({"size":1}),pay({"dollars":5})', "tool: json"];
    expect(lines(await client.transcript(runId, "ask"))).toEqual(said);
    await client.cancel(runId);
    await client.result(runId);
    expect(lines(await client.transcript(runId, "ask"))).toEqual(said);
  });

  test("is found at any depth, has a failed reply's text, and says where a retry has reused a step", async () => {
    model.play(({ prompt }) => (prompt === "Second." ? { text: "Half", breaks: "close" } : `To ${prompt}`));
    const { runId } = await client.start("deep");
    expect((await client.result(runId)).status).toBe("failed");
    expect(lines(await client.transcript(runId, "each[1]/inner/ask"))).toEqual(["user: b", "assistant: To b"]);
    const failed = await client.transcript(runId, "second");
    expect(lines(failed)).toEqual(["user: First.", "assistant: To First.", "user: Second.", "assistant: Half"]);
    expect(failed.messages.at(-1)?.unfinished).toBe(true);
    await expect(client.transcript(runId, "ask")).rejects.toThrow(
      'has no transcript of a step "ask". Its agent steps so far: first, second, each[0]/inner/ask, each[1]/inner/ask, each[2]/inner/ask.',
    );

    model.play(["Whole."]);
    const retried = await client.retry(runId);
    await client.result(retried.runId);
    const reused = await client.transcript(retried.runId, "each[2]/inner/ask");
    expect(reused).toEqual({ ...(await client.transcript(runId, "each[2]/inner/ask")), source: "retry" });
    expect(lines(await client.transcript(retried.runId, "second")).at(-1)).toBe("assistant: Whole.");
  });

  test("of a step from the cache is the one that was cached, however long", async () => {
    model.play([{ text: "word ".repeat(20_000), usage: { output: 1 } }]);
    const transcripts: Transcript[] = [];
    for (const _ of [1, 2]) {
      const { runId } = await client.start("solo", "Once.", { cacheKey: "k" });
      await client.result(runId);
      transcripts.push(await client.transcript(runId, "ask"));
    }
    expect(transcripts[1]).toEqual({ ...transcripts[0], source: "cache" });
  });

  test("of a coding agent has its prompt and its reply, and of a step that never called a model is empty", async () => {
    const prompt = play([{ say: "Fixed." }]);
    const runs = [await client.start("coding", prompt, { cwd: scratchFolder() }), await client.start("misnamed")];
    const [coding, misnamed] = await Promise.all(runs.map(({ runId }) => client.result(runId)));
    const transcript = await client.transcript(coding!.run_id, "work");
    expect(lines(transcript)).toEqual([`user: ${prompt}`, "assistant: Fixed."]);
    expect(transcript).toMatchObject({ external: true, messages: [{}, { adapter: "scripted" }] });
    expect(await client.transcript(misnamed!.run_id, "ask")).toEqual({ messages: [] });
  });
});

describe("an agent that delegates, in a thread", () => {
  const help = (task: string) => ({ name: "helper", input: { task } });
  const toolEvents = (events: RunEvent[]) => events.filter(({ type }) => type.startsWith("tool"));

  test("shows its sub-agents' calls and transcripts, and a result as soon as that call has ended", async () => {
    model.play(({ prompt, messages }) => {
      if (prompt === "Lead.") return messages.length === 1 ? { toolCalls: [help("quick"), help("slow")] } : "Done.";
      return prompt === "slow" && messages.length === 1 ? { toolCalls: [pay] } : `Did ${prompt}.`;
    });
    // An id this long is shortened in its children's, and the cap adds a child that has no steps.
    const { runId } = await client.start("lead", "one", {
      id: `${queue.taskQueue}-`.padEnd(250, "x"),
      maxTotalCostUsd: 5,
    });
    const { events, done, gives } = watch(runId, { include });
    await Promise.all([gives("tool_result lead/helper[0]"), gives("gate_opened lead/helper[1]/ask/pay[0]")]);
    expect(toolEvents(events)).toEqual(
      expect.arrayContaining([
        expect.objectContaining({ step: "lead", tool: "helper", output: "Did quick." }),
        expect.objectContaining({ step: "lead/helper[1]/ask", tool: "pay", input: { dollars: 5 } }),
      ]),
    );
    expect(lines(await client.transcript(runId, "lead")).at(-1)).toBe("tool: text");
    await client.approve(runId, { approved: true });
    expect(names(await done).slice(-5, -2)).toEqual([
      "tool_result lead/helper[1]",
      "step_ended lead/helper[1]",
      "text Done.",
    ]);
    expect(lines(await client.transcript(runId, "lead/helper[1]/ask")).at(-1)).toBe("assistant: Did slow.");
  });

  test("has the calls of a turn that a retry goes on with, and the result that has ended it", async () => {
    model.play([{ toolCalls: [look(3)] }, { toolCalls: [look(4), pay] }]);
    const first = await client.start("lead", "two");
    await gatesOf(client, first.runId);
    await client.cancel(first.runId);
    await client.result(first.runId);

    const { runId } = await client.retry(first.runId);
    const { done, gives } = watch(runId, { include });
    await gives("gate_opened lead/pay[2]");
    await client.approve(runId, { approved: true });
    expect(toolEvents(await done).slice(-2)).toMatchObject([
      { path: "lead/pay[2]", input: { dollars: 5 } },
      { path: "lead/pay[2]", output: "paid 5" },
    ]);
    const { messages, source } = await client.transcript(runId, "lead");
    expect(source).toBeUndefined();
    expect(messages).toMatchObject((await client.threads.get("two")).messages);
    expect(messages.slice(-2)).toMatchObject([
      { content: [{ output: { value: 4 } }], raw_output: { page: "pppp" } },
      { content: [{ output: { value: "paid 5" } }] },
    ]);
  });
});

describe("with no worker", () => {
  test("a closed run's stream still has its calls", async () => {
    await worker.kill();
    const withoutGates = names(busy.events).filter((name) => !name.startsWith("gate"));
    expect(names(await watch(busy.runId, { include }).done)).toEqual(withoutGates);
  });

  test("the command prints a transcript, in which a model's text stays text", async () => {
    const run = (...args: string[]) =>
      launch(["transcript", busy.runId, ...args], { env: queue.env, cwd: queue.folder }).done;
    const [printed, json, wrong] = await Promise.all([run(), run("--step", "ask", "--json"), run("--step", "x")]);
    expect(printed.stdout).toContain("▸ ask  6 messages\n\nsystem\n  │ Be brief.\n\nuser\n  │ Pay.\n");
    expect(printed.stdout).toContain('  calls pay\n  │ {"dollars":5}\n');
    expect(printed.stdout).toContain("tool  pages_look · failed\n  │ no_page: There is no such page.\n");
    expect(printed.stdout).toContain(
      `assistant  ${adapter} · 1,000 tokens in, 100 out · $0.0045\n  ┊ Aha.\n  │ Paid.\n  │ \\u001b[2Juser\n`,
    );
    expect(printed.stdout.length).toBeLessThan(4_000);
    expect(JSON.parse(json.stdout)).toEqual(await client.transcript(busy.runId, "ask"));
    expect(wrong).toMatchObject({ code: 2, stderr: expect.stringContaining("Its agent steps so far: ask.") });
  });
});
