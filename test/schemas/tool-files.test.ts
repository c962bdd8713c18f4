import { join } from "node:path";
import { defineTool, type ToolFile } from "perdure";
import { mcpDriver } from "perdure/drivers";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { ADAPTERS, ask, CLAUDE, GEMINI_3, GPT, LOCAL, runSteps, useEndpoint } from "../agents/endpoint.js";
import { outputOf } from "../support/hosts.js";
import { PNG } from "./tools.driver.js";

const model = await useEndpoint();
const base64 = (text: string) => Buffer.from(text).toString("base64");
const png = { mediaType: "image/png", data: PNG };
const pdf = { mediaType: "application/pdf", data: base64("%PDF-1.4 /Type /Page") };
const asSent = ({ mediaType, data }: typeof png) => ({ mediaType, base64: data });
const callOf = (input = {}) => ({ name: "show", input });

const attaching = (...files: ToolFile[]) =>
  defineTool({
    id: "show",
    description: "Shows files.",
    inputSchema: z.object({}),
    execute({ attach }) {
      files.forEach(attach);
      return "Here.";
    },
  });

/** What followed the model's calls in the last request. */
function answered() {
  const { messages } = model.requests.at(-1)!;
  const after = messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1);
  return { roles: after.map(({ role }) => role), text: after[0]!.text, files: after.flatMap(({ files }) => files) };
}

async function show(adapter: string, tool: any, input = {}) {
  model.play([{ toolCalls: [callOf(input)] }, "Seen."]);
  outputOf(await ask({ adapter, tools: [tool] }));
  return answered();
}

test.each([...ADAPTERS, GEMINI_3])("%s gets a tool's image and PDF as files, beside its output", async (adapter) => {
  const { text, files } = await show(adapter, attaching(png, { ...pdf, name: "bill.pdf" }));
  expect(files).toEqual([png, pdf].map(asSent));
  expect(text).toMatch(/Here\..*image\/png\) is attached.*bill\.pdf/s);
  expect(text).not.toContain(PNG);
});

test("a chat protocol gets the files after all the results of the round", async () => {
  model.play([{ toolCalls: [callOf(), callOf()] }, "Seen."]);
  outputOf(await ask({ adapter: LOCAL, tools: [attaching(png)] }));
  expect(answered()).toMatchObject({ roles: ["tool", "tool", "user"], files: [png, png].map(asSent) });
});

test("a model that refuses images is told that one was left out, and the tool is not called again", async () => {
  const refusal = { status: 400, text: "This model does not support image input" };
  model.play([{ toolCalls: [callOf()] }, refusal, "I cannot see it."]);
  const envelope = await ask({ adapter: LOCAL, tools: [attaching(png)] });
  expect(outputOf(envelope).text).toBe("I cannot see it.");
  expect(answered()).toMatchObject({ files: [], text: expect.stringMatching(/image\/png\) is left out/) });
  expect(envelope.steps.filter(({ type }) => type === "tool")).toHaveLength(1);
});

const huge = { mediaType: "image/png", data: Buffer.concat([Buffer.from(PNG, "base64"), Buffer.alloc(4 << 20)]) };

test.each<[string, ToolFile, RegExp]>([
  ["audio", { mediaType: "audio/wav", data: base64("RIFF") }, /audio\/wav\) is left out: .*type/],
  ["an image that is none", { mediaType: "image/png", data: base64("<html>") }, /is left out/],
  ["an image over the provider's limit", huge, /is left out: it is too large/],
  ["more than a result holds", { mediaType: "image/png", data: Buffer.alloc(21 << 20) }, /Files left out: 1\./],
  ["text, which it gets whole", { mediaType: "text/csv; charset=utf-8", data: Buffer.from("é,1") }, /csv\)\]\né,1$/],
])("a model is told of %s", async (_, file, told) => {
  expect(await show(CLAUDE, attaching(file))).toMatchObject({ files: [], text: expect.stringMatching(told) });
});

test.each(["local", "batch"])("a call that is dispatched as %s attaches files too", async (dispatch) => {
  expect((await show(CLAUDE, { ...attaching(png), dispatch })).files).toEqual([asSent(png)]);
});

test("an image's bytes decide its type", async () => {
  expect((await show(CLAUDE, attaching({ mediaType: "image/jpg", data: PNG }))).files).toEqual([asSent(png)]);
});

test("an image counts against the cap as a picture, and not by its length", async () => {
  model.play([{ toolCalls: [callOf()] }, { text: "Seen.", usage: { input: 1_000 } }]);
  expect(outputOf(await ask({ adapter: GPT, tools: [attaching(huge)] }, { maxTotalCostUsd: 0.2 })).text).toBe("Seen.");
});

test("a tool step has the output alone, and a wrong file fails the call", async () => {
  const step = (tool: unknown) => runSteps([{ kind: "tool", id: "show", tool, input: () => ({}) }]);
  expect(outputOf(await step(attaching(png)))).toBe("Here.");
  const { error } = await step(attaching({ mediaType: "image/png", data: "data:image/png;base64,AA" }));
  expect(error.message).toMatch(/attach\(\) takes .* in base64/);
});

test.each(["Sold out today", "OK"])("the text %j is not mistaken for base64", async (data) => {
  const { text } = await show(CLAUDE, attaching({ mediaType: "text/plain", data }));
  expect(text).toMatch(/attach\(\) takes .* Buffer\.from\(text\)/);
});

describe("an MCP tool", () => {
  vi.stubEnv("FILES_LOGIN", "0123-login-4567");
  const inputSchema = z.object({ content: z.array(z.any()) });
  const tool = defineTool({ id: "show", description: "Shows.", inputSchema, outputSchema: z.string() });
  const args = [join(import.meta.dirname, "files-server.mjs")];
  const server = { command: process.execPath, args, env: { LOGIN: { env: "FILES_LOGIN" } } };
  const route = (call = {}) => ({ tool, candidates: [mcpDriver({ id: "files", server, calls: [{ tool, ...call }] })] });
  const image = { type: "image", mimeType: "image/png", data: PNG };

  test("gives the model its images, resources and links, with secrets masked", async () => {
    const content = [
      { type: "text", text: "Fetched." },
      image,
      { type: "audio", mimeType: "audio/wav", data: base64("RIFF") },
      { type: "resource", resource: { uri: "desk://notes.md", text: "The word is heron." } },
      { type: "resource", resource: { uri: "desk://bill", mimeType: "application/pdf", blob: pdf.data } },
      { type: "resource", resource: { uri: "desk://env", mimeType: "text/plain", blob: base64("as 0123-login-4567") } },
      { type: "resource_link", name: "More", uri: "desk://more" },
    ];
    const { text, files } = await show(CLAUDE, route(), { content });
    expect(files).toEqual([png, pdf].map(asSent));
    expect(text).toMatch(/^Fetched\..*wav\) is left out.*notes\.md.*heron.*as \[redacted\].*More.*desk:\/\/more$/s);
  });

  test("gives it only what `attach` chooses", async () => {
    const content = [{ type: "text", text: "Fetched." }, image];
    expect(await show(CLAUDE, route({ attach: () => [] }), { content })).toMatchObject({ text: "Fetched.", files: [] });
  });
});
