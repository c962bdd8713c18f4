import { randomUUID } from "node:crypto";
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type AgentSessionHost, createFileStepCache } from "perdure";
import { afterAll, expect, test } from "vitest";
import { describeHosts, inProcessHost, outputOf, statusesOf, temporalHost } from "../support/hosts.js";
import { ADAPTERS, CLAUDE_PRICE, GPT, lines, useEndpoint } from "./endpoint.js";
import * as workflows from "./workflows.js";

const model = await useEndpoint();
const folder = mkdtempSync(join(tmpdir(), "perdure-agents-"));
afterAll(() => rmSync(folder, { recursive: true }));

/** Stands where the samples name `claude-code`. Each session costs $5.40. */
const lastPrompts = new Map<string, string>();
const sessions: AgentSessionHost = {
  spawn: async () => `sess_${randomUUID()}`,
  sendPromptAndWait: async (id, prompt) => void lastPrompts.set(id, prompt),
  resolveByLabel: () => undefined,
  readCostUsd: async (id) => (lastPrompts.has(id) ? 5.4 : 0),
  async readFinalMessage(id) {
    const prompt = lastPrompts.get(id) ?? "";
    if (prompt.startsWith("Review")) return JSON.stringify({ findings: [prompt.split(/\s/)[1]] });
    if (prompt.startsWith("Judge")) return "It looks real to me.";
    const reason = /"findings":\["(.*?)"/.exec(prompt)?.[1] ?? "off-by-one";
    return `Here:\n\`\`\`json\n${JSON.stringify({ verdict: "real", reason })}\n\`\`\``;
  },
};

const config = { adapters: { "claude-code": sessions } };
const temporal = temporalHost(new URL("./workflows.ts", import.meta.url).pathname, { config });
const inProcess = inProcessHost({ config, cache: createFileStepCache("agents", { dir: folder }) });
const call = (name: string, input: any = {}) => ({ toolCalls: [{ name, input }] });

describeHosts({ hosts: [inProcess, temporal] }, (host) => {
  test("the step algebra's samples run: a verdict, a pipeline and a cap", async () => {
    expect(outputOf(await host.run(workflows.reviewOne, "-a\n+b"))).toEqual({
      sessionId: expect.stringMatching(/^sess_/),
      output: { verdict: "real", reason: "off-by-one" },
    });
    const verdicts = outputOf(await host.run(workflows.reviewAll, ["a.ts", "b.ts"]));
    expect(verdicts.map(({ output }: any) => output.reason)).toEqual(["a.ts", "b.ts"]);

    const capped = await host.run(workflows.twoSessions, null, { maxTotalCostUsd: 5 });
    expect(capped).toMatchObject({ status: "budget_exceeded", metadata: { cost_usd: 5.4 } });
    expect(capped.error.message).toBe("step 's2': budget_exceeded — run spend $5.40 >= cap $5");
  });

  test("every tool call gets a result, and a context that no request shows", async () => {
    const toolCalls = [
      { name: "account_whoami" },
      { name: "text_shout", input: { input: "hey" } },
      { name: "rm_rf" },
      { name: "math_double", input: { n: "two" } },
      { name: "math_double", arguments: "{n: 2" },
      { name: "always_broken" },
    ];
    model.play([{ toolCalls }, "Done."]);
    const envelope = await host.run(workflows.worker, { adapter: GPT });
    expect(outputOf(envelope).text).toBe("Done.");
    expect(lines(model.requests[1])?.slice(2)).toEqual([
      'tool: {"idLength":16,"since":"1970-01-01T00:00:00.000Z","tags":["1"]}',
      "tool: HEY",
      expect.stringMatching(/no_route: there is no tool "rm_rf". Tools: math_double, /),
      expect.stringMatching(/input_invalid: .*input\.n/),
      expect.stringMatching(/input_invalid: the arguments are not JSON/),
      "tool: out_of_order: try later",
    ]);
    expect(JSON.stringify(model.requests)).not.toContain("cus_4711");
    expect(statusesOf(envelope)).toMatchObject({
      "work/account.whoami[0]": "succeeded",
      "work/always.broken[5]": "failed",
    });
  });

  test("each guarded call has a gate of its own, and the model hears of a rejection or an edit", async () => {
    model.play([call("pay_refund", { cents: 900 }), call("pay_refund", { cents: 500 }), "Done."]);
    const run = await host.start(workflows.worker);
    const { metadata } = await run.gates("work/pay.refund[0]");
    expect(metadata.pending?.[0]).toMatchObject({ value: { cents: 900 } });
    await run.approve({ approved: false, who: "ana", note: "too much" });
    await run.gates("work/pay.refund[1]");
    await run.approve({ approved: true, value: { cents: 100 } });
    outputOf(await run.result());
    expect(lines(model.requests[2])?.filter((line) => line.startsWith("tool"))).toEqual([
      "tool: approval_rejected: rejected by ana: too much",
      "tool: refunded 100",
    ]);
  });

  test("a session goes on across a gate and a loop, and each item forks it", async () => {
    model.play(({ index }) => `r${index}`);
    const run = await host.start(workflows.chat);
    await run.gates("pause");
    await run.approve({ approved: true });
    const steps = outputOf(await run.result());
    const texts = model.requests.map(({ messages }) => messages.map(({ text }) => text).join(" "));
    const shared = "first r0 more r1 more r2";
    expect(texts.slice(3)).toEqual([`${shared} a`, `${shared} b`, `${shared} last`]);
    expect(model.requests.map(({ system }) => system)).toEqual(Array(6).fill("Be brief."));
    expect(steps.last.sessionId).toBe(steps.first.sessionId);
    expect(Object.keys(steps).sort()).toEqual(["each", "first", "last", "more", "pause", "twice"]);
  });

  test("in a loop, a step's own id starts afresh and then continues, each time that the loop runs", async () => {
    model.play(() => "Hm.");
    outputOf(await host.run(workflows.selfLoop));
    expect(model.requests.map(({ messages }) => messages.length)).toEqual([1, 3, 5, 1, 3, 5]);
  });

  test("a failed turn keeps its stored result, or its broken text, across a gate and into an item", async () => {
    for (const [failure, kept] of [
      [{ status: 529 }, []],
      [{ text: "It is sev", breaks: "close" }, ["assistant: It is sev"]],
    ] as const) {
      model.play([call("text_large", { n: 7 }), failure, "Forked.", "Done."]);
      const run = await host.start(workflows.afterFailure, 0.5);
      await run.gates("work/pause");
      await run.approve({ approved: true });
      outputOf(await run.result());
      const before = ["user: work", "assistant: ", "tool: 50,000 sevens", ...kept];
      const sent = model.requests.map((request) =>
        lines(request)?.map((line) => line.replace(/7{50000}/, "50,000 sevens")),
      );
      expect(sent.slice(2)).toEqual([
        [...before, "user: fork"],
        [...before, "user: next"],
      ]);
      expect(model.requests[0]?.body).toMatchObject({ temperature: 0.5 });
    }
  });

  test.each(ADAPTERS)("%s is sent a PDF and an image, in every call of the turn", async (adapter) => {
    const pdf = Buffer.from(`%PDF-1.4\n1 0 obj <</Type /Page>> endobj\n${"%".repeat(100_000)}`);
    const path = join(folder, "invoice.pdf");
    writeFileSync(path, pdf);
    model.play(({ index }) => {
      rmSync(path, { force: true });
      return index === 0 ? call("math_double", { n: 1 }) : "An invoice.";
    });
    const files = [
      { mediaType: "application/pdf", path },
      { mediaType: "image/png", data: "iVBORw0KGgo=" },
    ];
    outputOf(await host.run(workflows.worker, { adapter, files }));
    const sent = [
      { mediaType: "application/pdf", base64: pdf.toString("base64") },
      { mediaType: "image/png", base64: "iVBORw0KGgo=" },
    ];
    expect(model.requests.map(({ messages }) => messages[0]?.files)).toEqual([sent, sent]);
  });

  test("fallbacks are tried in turn, with the same transcript and at their own price", async () => {
    const usage = { input: 1_000, output: 100 };
    model.play(({ index, protocol }) =>
      index === 0
        ? { ...call("math_double", { n: 2 }), usage }
        : protocol === "openai"
          ? { text: "Four.", usage }
          : { status: 503 },
    );
    const envelope = await host.run(workflows.withFallback, null, { maxTotalCostUsd: 1 });
    expect(outputOf(envelope).text).toBe("Four.");
    expect(model.requests.map(({ protocol }) => protocol[0]).join("")).toBe("aaaagggo");
    expect(lines(model.requests.at(-1))).toEqual(lines(model.requests[1]));
    expect(envelope.steps[0]).toMatchObject({ adapter: GPT, cost_usd: 0.008 });
  });

  test("a second run with the same cacheKey spends nothing, and a changed item alone runs, in the cached session", async () => {
    const options = { cacheKey: randomUUID(), maxTotalCostUsd: 1 };
    const script = ({ prompt, messages }: any) =>
      messages.length === 1 ? call("text_large", { n: 7 }) : `On ${prompt}.`;
    model.play(script);
    const first = await host.run(workflows.cached, ["a", "b", "c"], options);
    expect(first.metadata.cost_usd).toBeCloseTo(model.bill(CLAUDE_PRICE), 9);

    model.play(script);
    const second = await host.run(workflows.cached, ["a", "b", "c"], options);
    expect(outputOf(second)).toEqual(outputOf(first));
    expect(second).toMatchObject({ metadata: { cost_usd: 0 }, steps: [{ cached: true, cost_usd: 0 }, {}] });
    expect(model.requests).toEqual([]);

    outputOf(await host.run(workflows.cached, ["z", "b", "c"], options));
    expect(model.requests.map(lines)).toEqual([
      ["user: brief", "assistant: ", `tool: ${"7".repeat(50_000)}`, "assistant: On brief.", "user: z"],
    ]);
  });
});

test("the history of a 16-round turn with 50 KB results grows by the same few bytes each round", {
  tags: ["temporal"],
}, async () => {
  const historyBytes = async (rounds: number) => {
    model.play(({ index }) => (index < rounds ? call("text_large", { n: index }) : "Done."));
    const run = await temporal.start(workflows.worker);
    outputOf(await run.result());
    return (await run.handle.describe()).historySize as number;
  };
  const [none, half, whole] = [await historyBytes(0), await historyBytes(8), await historyBytes(16)];
  expect(JSON.stringify(model.requests.at(-1)?.body).length).toBeGreaterThan(16 * 50_000);
  expect((whole - half) / (half - none)).toBeLessThan(1.1);
  expect((whole - none) / 16).toBeLessThan(8_000);
});

test.each(ADAPTERS)(
  "a key that %s echoes is in no history, envelope or stored file",
  { tags: ["temporal"] },
  async (adapter) => {
    const key = model.env.OPENAI_API_KEY as string;
    model.play(({ index, headers }) => ({ status: index === 0 ? 500 : 401, text: `Bad: ${JSON.stringify(headers)}` }));
    const run = await temporal.start(workflows.worker, { adapter });
    const envelope = await run.result();
    expect(JSON.stringify(model.requests[0]?.headers)).toContain(key);
    expect(envelope.error.message).toContain("[redacted]");

    const bytesAsText = (_: string, value: any) =>
      value?.type === "Buffer" ? Buffer.from(value.data).toString() : value;
    const events = (await run.handle.fetchHistory()).events?.map((event: any) => event.constructor.toObject(event));
    const history = JSON.stringify(events, bytesAsText);
    expect(history).toContain("perdure.model");
    const stored = readdirSync(temporal.home, { recursive: true }).map((name) => join(temporal.home, String(name)));
    const files = stored.filter((path) => statSync(path).isFile()).map((path) => readFileSync(path, "latin1"));
    expect([history, JSON.stringify(envelope), ...files].filter((text) => text.includes(key))).toEqual([]);
  },
);
