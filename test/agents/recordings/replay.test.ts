// Replays the provider streams that vercel/ai has recorded, which lie beside the checkout, through an agent step.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { defineTool } from "perdure";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { outputOf } from "../../support/hosts.js";
import { sharedFile } from "../../support/shared.js";
import { agent, runSteps, useEndpoint } from "../endpoint.js";
import { type Protocol, protocols } from "./protocols.js";

const folder = sharedFile("data/provider-streams");
const model = await useEndpoint();

/** Two lines of one file lack their last brace. */
function parseEvent(line: string) {
  try {
    return JSON.parse(line);
  } catch {
    return JSON.parse(`${line}}`);
  }
}

function responsesIn(file: string) {
  const lines = readFileSync(join(folder as string, file), "utf8").split("\n");
  const events = lines.filter((line) => line.startsWith("{")).map(parseEvent);
  const protocol = protocols.find(({ recognises }) => recognises(events[0])) as Protocol;
  const starts = [...events.keys()].filter((at) => at === 0 || protocol.startsResponse(events[at], events[at - 1]));
  const name = file.replaceAll("\\", "/").replace(".chunks.txt", "");
  return starts.map((start, number) => ({ name, number, protocol, events: events.slice(start, starts[number + 1]) }));
}

const files = folder === undefined ? [] : readdirSync(folder, { recursive: true, encoding: "utf8" }).sort();
const recordings = files.filter((file) => file.endsWith(".chunks.txt")).flatMap(responsesIn);
type Recording = (typeof recordings)[number];

const unreadable = { code: "model_unavailable", message: expect.stringContaining('"openai-compatible/<model>"') };
const noAnswer = { code: "agent_stopped", data: { reason: "empty_reply" } };

/** The recordings that must fail a step. */
const failures: Record<string, object> = {
  "anthropic/anthropic-refusal": { code: "agent_stopped", data: { stop_reason: "refusal" } },
  "anthropic/spliced-message-start": { code: "model_unavailable" },
  "openai/openai-error.1": { code: "model_unavailable", data: { reason: "quota_exhausted" } },
  // These ask for a person's approval of a remote MCP server's tool, which no step offers.
  "openai/openai-mcp-tool-approval.1": noAnswer,
  "openai/openai-mcp-tool-approval.3": noAnswer,
  // OpenAI's package cannot parse these, which other servers sent.
  "openai/github-copilot-id-rotation.1": unreadable,
  "xai/xai-web-search-tool.1": unreadable,
  "xai/xai-x-search-tool": unreadable,
};

/** Whether it asks the client to run one of OpenAI's own kinds of tool, which no step offers. */
function callsBuiltInTool({ events }: Recording) {
  const last = events.findLast(({ type }) => type === "response.output_item.done")?.item;
  return /^(apply_patch|custom_tool|local_shell|shell|tool_search)_call$/.test(last?.type);
}

/** Runs a step that gets the recording, and then one that continues its session. Every later reply is free. */
async function replay({ protocol: { adapter }, events }: Recording, toolNames: string[] = []) {
  const calls: object[] = [];
  const tools = [...new Set(toolNames)].map((name) =>
    defineTool({
      id: name,
      description: "A recorded tool.",
      inputSchema: z.looseObject({}),
      outputSchema: z.number(),
      execute: ({ input }) => calls.push({ name, input }),
    }),
  );
  model.play(({ index }) =>
    index === 0 ? { events } : { text: "Over.", usage: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 } },
  );
  const fields = { adapter, tools, retry: { maxAttempts: 1 } };
  const envelope = await runSteps([
    agent(fields),
    agent({ ...fields, id: "again", sessionRef: "ask" }),
    { kind: "end", id: "first", output: (b: any) => b.steps.ask },
  ]);
  return { envelope, calls, record: envelope.steps.find(({ type }) => type === "agent") };
}

const stringsIn = (value: unknown): unknown[] =>
  typeof value === "object" && value !== null ? Object.values(value).flatMap(stringsIn) : [value];

describe.skipIf(folder === undefined)("a recorded response", () => {
  const failing = recordings.filter(({ name }) => name in failures);
  const builtIn = recordings.filter((each) => !failing.includes(each) && callsBuiltInTool(each));
  const usual = recordings.filter((each) => !failing.includes(each) && !builtIn.includes(each));

  test("is found in every file", () => {
    expect(failing.map(({ name }) => name).sort()).toEqual(Object.keys(failures).sort());
    expect(usual.length).toBeGreaterThan(120);
  });

  test.for(usual)(
    "gives its text, calls, stop reason and usage, and is sent back: $name, $number",
    async (recording) => {
      const { text, calls, stop, usage, wantedBack } = recording.protocol.meaningOf(recording.events);
      const got = await replay(
        recording,
        calls.map(({ name }) => name),
      );
      const isCut = stop === "length";
      const goesOn = isCut || calls.length > 0;

      expect(outputOf(got.envelope).text).toBe(goesOn ? "Over." : text);
      expect(got.calls).toEqual(calls);
      expect(got.record).toMatchObject({
        stop_reason: "completed",
        continuations: goesOn ? 1 : 0,
        ...(!goesOn && { raw_stop_reason: stop }),
      });
      expect(got.record?.usage).toMatchObject({ input_tokens: usage.input, output_tokens: usage.output });
      expect(got.record?.usage?.cache_read_tokens ?? 0).toBe(usage.cached);

      const { messages = [], body } = model.requests[1] ?? {};
      const replies = messages.filter(({ role }) => role === "assistant");
      const compact = (words: string) => words.replace(/\s/g, "");
      if (isCut) expect(replies).toEqual([]);
      else expect(compact(replies.map((reply) => reply.text).join(""))).toContain(compact(text));
      expect(messages.filter(({ role }) => role === "tool")).toHaveLength(calls.length);
      expect(stringsIn(body)).toEqual(expect.arrayContaining(wantedBack.filter(Boolean)));
    },
  );

  test.for(failing)("that is no answer fails the step: $name", async (recording) => {
    expect((await replay(recording)).envelope.error).toMatchObject(failures[recording.name] as object);
    expect(model.requests).toHaveLength(1);
  });

  test.for(builtIn)("that calls a tool which was not offered is told so: $name, $number", async (recording) => {
    expect(outputOf((await replay(recording)).envelope).text).toBe("Over.");
    expect(model.requests[1]?.messages.at(-1)).toMatchObject({
      role: "tool",
      text: expect.stringMatching(/no tool|unknown/i),
    });
  });
});
