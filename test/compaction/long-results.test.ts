import { defineTool } from "perdure";
import type { ScriptedRequest } from "perdure/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { ADAPTERS, agent, ask, follow, LOCAL, runSteps, SONNET, useEndpoint } from "../agents/endpoint.js";
import { outputOf } from "../support/hosts.js";
import { isSummarizer, sizeOf, withWindow } from "./support.js";
import { fetchPage, page } from "./workflows.js";

const model = await useEndpoint();
const step = { tools: [fetchPage], compact: { atTokens: 4_000 } };
const fetching = (...sizes: number[]) => ({ toolCalls: sizes.map((lines) => ({ name: "fetch", input: { lines } })) });
const reading = (...inputs: any[]) => ({ toolCalls: inputs.map((input) => ({ name: "read_tool_result", input })) });
const results = (request?: ScriptedRequest) =>
  request!.messages.filter(({ role }) => role === "tool").map(({ text }) => text);
const nextOf = (text = "") => JSON.parse(/ with (\{.*\})\.\]$/.exec(text)?.[1] ?? "null");
const withoutNotice = (text: string) => text.slice(0, text.lastIndexOf("\n\n["));

test.each([...ADAPTERS, SONNET])(
  "%s reads all of a result in parts, though its start is summarised meanwhile",
  async (adapter) => {
    const parts: string[] = [];
    model.play(
      withWindow(5_000, ({ messages }) => {
        const { role, text } = messages.at(-1)!;
        if (role === "user") return { reasoning: "Hm.", ...fetching(500) };
        parts.push(withoutNotice(text));
        return nextOf(text) === null ? "Read." : { reasoning: "On.", ...reading(nextOf(text)) };
      }),
    );
    const envelope = await ask({ ...step, adapter });
    expect(outputOf(envelope).text).toBe("Read.");
    expect(parts.length).toBeGreaterThan(5);
    expect(parts.join("")).toBe(page(500));
    expect(model.requests.some(isSummarizer)).toBe(true);
    expect(envelope.steps.map(({ id }) => id).sort()).toEqual(["ask", "ask/fetch[0]"]);
  },
);

test("the large results of a round share its room, a small one stays whole, and each is cut the same every time", async () => {
  model.play([fetching(3_000, 2, 500, 3_000), "Seen.", "Again."]);
  outputOf(await runSteps([agent(step), follow("next", step)]));
  const [first, small, ...others] = results(model.requests[1]);
  expect(small).toBe(page(2));
  expect(new Set([first, ...others].map((text) => nextOf(text).id)).size).toBe(3);
  expect(sizeOf(model.requests[1]!)).toBeLessThan(4_000);
  expect(results(model.requests[2])).toEqual(results(model.requests[1]));
});

test("a result that fits is sent whole, with no tool added, and so is any without compact", async () => {
  for (const [compact, lines] of [
    [true, 2_000],
    [undefined, 30_000],
  ] as const) {
    model.play([fetching(lines), "Seen."]);
    outputOf(await ask({ ...step, compact }));
    expect([results(model.requests[1])[0] === page(lines), model.requests[1]?.tools]).toEqual([true, ["fetch"]]);
  }
});

test("a result of 2 MB does not end the turn of a model whose window is not known, nor named in its errors", async () => {
  const unnamed = () => ({ status: 400, text: "the request exceeds the available context size" });
  model.play(withWindow(4_000, ({ index }) => (index === 0 ? fetching(25_000) : "Seen."), unnamed));
  expect(outputOf(await ask({ ...step, adapter: LOCAL, compact: true })).text).toBe("Seen.");
});

test("a read with a wrong id or offset gets an error, and one from the middle of a pair gets the pair", async () => {
  model.play(({ index, messages }) => {
    const { id } = nextOf(messages.at(-1)?.text) ?? {};
    const reads = [{ id: 0 }, { id: "x" }, { id: 1e9 }, { id, offset: -1 }, { id, offset: 1e9 }, { id, offset: 2 }];
    return [fetching(500), reading(...reads), "Seen."][index]!;
  });
  outputOf(await ask({ ...step, compact: { atTokens: 8_000 } }));
  expect(results(model.requests[2]).slice(1)).toEqual([
    ...Array(3).fill(expect.stringContaining('input_invalid: "id" must be the number in the notice')),
    ...Array(2).fill(
      expect.stringContaining(`input_invalid: "offset" must be an integer from 0 to ${page(500).length}`),
    ),
    expect.stringMatching(/^(🎉){20}\n1.*characters 1 to/su),
  ]);
});

test("a text file that a tool attaches is cut too, and a tool of the built-in's name keeps it", async () => {
  const own = defineTool({
    id: "read_tool_result",
    description: "The step's own.",
    inputSchema: z.object({}),
    execute: async ({ attach }) =>
      void (await attach({ mediaType: "text/plain", data: Buffer.from(page(3_000)) })) ?? "Here.",
  });
  model.play([reading({}), "Seen."]);
  outputOf(await ask({ ...step, tools: [own] }));
  expect(model.requests[1]?.tools).toEqual(["read_tool_result", "read_tool_result_"]);
  expect(results(model.requests[1])[0]).toMatch(
    /^Here\.\n\n\[File \(text\/plain\)\]\n0🎉.*call read_tool_result_ with/s,
  );
  expect(sizeOf(model.requests[1]!)).toBeLessThan(4_000);
});
