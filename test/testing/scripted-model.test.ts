import { scriptedModel } from "perdure/testing";
import { afterAll, describe, expect, test } from "vitest";
import { PromptCache } from "../../dist/testing/scripted-model/prompt-cache.js";

const model = await scriptedModel(() => "Done.");
afterAll(model.close);

async function post(path: string, body: object, to = model) {
  const response = await fetch(`${to.url}${path}`, { method: "POST", body: JSON.stringify(body) });
  return { status: response.status, text: await response.text() };
}

/** Each case changes a valid request, and gives words of the reason for which that is refused. */
function refusals(path: string, valid: object, cases: [name: string, change: object, words: string][]) {
  test("a valid request is answered", async () => {
    model.play(() => "Done.");
    expect((await post(path, valid)).status).toBe(200);
  });

  test.each(cases)("%s is refused, and does not reach the script", async (_, change, words) => {
    model.play(() => "Done.");
    expect((await post(path, { ...valid, ...change })).status).toBe(400);
    expect(model.refused.at(-1)?.reason).toContain(words);
    expect(model.requests).toEqual([]);
  });
}

const user = (content: unknown) => ({ role: "user", content });
const assistant = (content: unknown) => ({ role: "assistant", content });
const text = (text: string, rest?: object) => ({ type: "text", text, ...rest });
const object = (properties: object, rest?: object) => ({ type: "object", properties, ...rest });
const closed = (properties: object, rest?: object) =>
  object(properties, { required: Object.keys(properties), additionalProperties: false, ...rest });
const marker = { cache_control: { type: "ephemeral" } };
const go = user("Go.");

describe("Anthropic", () => {
  const use = (id: string) => assistant([{ type: "tool_use", id, name: "t", input: {} }]);
  const result = (id: string, rest?: object) => ({ type: "tool_result", tool_use_id: id, content: "ok", ...rest });
  const round = (id: string) => [use(id), user([result(id)])];
  const tool = (input_schema: object, name = "t") => ({ tools: [{ name, input_schema }] });
  const format = (schema: object) => ({ output_config: { format: { type: "json_schema", schema } } });
  const said = (...messages: object[]) => ({ messages: [go, ...messages] });
  const thinking = { type: "enabled", budget_tokens: 1_024 };
  const valid = {
    model: "claude-sonnet-5-5",
    max_tokens: 2_000,
    ...said(...round("a")),
    ...tool(object({})),
    ...format(closed({})),
  };

  refusals("/v1/messages", valid, [
    ["ill-formed text", { system: "\ud83d" }, "lone surrogate in body.system"],
    ["a blank block", { messages: [user([text(" ")])] }, "non-whitespace"],
    ["an empty message", said(assistant([]), go), "non-empty content"],
    ["an unanswered call", said(use("a"), go), "call a has no result"],
    ["a result with no call", { messages: [user([result("a")])] }, "result a has no call"],
    ["text before a result", said(use("a"), user([text("Hm."), result("a")])), "must come first"],
    ["an empty error", said(use("a"), user([result("a", { is_error: true, content: "" })])), "cannot be empty"],
    ["a repeated id", said(...round("a"), ...round("a")), "must be unique"],
    ["another provider's id", said(...round("functions.t:0")), "must match the pattern"],
    [
      "an unsigned thinking block",
      said(assistant([{ type: "thinking", thinking: "Hm." }, text("So.")]), go),
      "signature",
    ],
    ["thinking that leads to nothing", said(assistant([{ type: "thinking", signature: "x" }]), go), "final block"],
    ["a prefill for a current model", said(assistant("So")), "does not support assistant message prefill"],
    ["a prefill that ends in a space", said(assistant("So ")), "trailing whitespace"],
    ["a prefill under a schema", { model: "claude-haiku-4-5", ...said(assistant("So")) }, "output format"],
    ["a forced call with thinking", { thinking, tool_choice: { type: "any" } }, "forces tool use"],
    ["a thinking budget over the limit", { thinking, max_tokens: 1_024 }, "greater than"],
    [
      "an image of another type",
      { messages: [user([{ type: "image", source: { type: "base64", media_type: "image/heic" } }])] },
      "media_type",
    ],
    ["a fifth cache marker", { system: [..."abcde"].map((each) => text(each, marker)) }, "maximum of 4"],
    ["a tool's name with a dot", tool(object({}), "a.b"), "must match the pattern"],
    ["a union as a tool's input", tool(object({}, { anyOf: [] })), "'anyOf' is not permitted"],
    ["a reference that leads nowhere", tool(object({ a: { $ref: "#/$defs/a" } })), "leads nowhere"],
    ["a recursive reply", format(closed({ next: { $ref: "#" } })), "recursive"],
    ["a reply with a minimum", format(closed({ n: { type: "number", minimum: 1 } })), "properties.n: 'minimum'"],
  ]);

  describe("binds a thinking block", () => {
    const base = { model: "claude-sonnet-5-5", system: "Be brief.", ...tool(object({})) };
    async function think(messages: object[]) {
      model.play(() => ({ reasoning: "Hm.", text: "So." }));
      const [, signature] =
        /"signature":"([^"]+)"/.exec((await post("/v1/messages", { ...base, messages })).text) ?? [];
      return { type: "thinking", thinking: "Hm.", signature };
    }
    const conversation = (...blocks: (object | undefined)[]) => [
      go,
      ...blocks.flatMap((block) => [assistant([...(block ? [block] : []), text("So.")]), go]),
    ];
    const statusOf = async (messages: object[], change?: object) =>
      (await post("/v1/messages", { ...base, messages, ...change })).status;

    test("to its text, the system prompt, the tools and the messages before it", async () => {
      const block = await think([go]);
      const messages = conversation(block);
      expect(await statusOf(messages)).toBe(200);
      expect(await statusOf(messages, { system: [text("Be brief.", marker)] })).toBe(200);
      expect(await statusOf(conversation({ ...block, thinking: "Other." }))).toBe(400);
      expect(await statusOf(messages, { system: "Be long." })).toBe(400);
      expect(await statusOf(messages, { tools: [] })).toBe(400);
      expect(await statusOf([user("Stop."), ...messages.slice(1)])).toBe(400);
      expect(model.refused.at(-1)?.reason).toContain("bound to a different conversation");
    });

    test("only on current models, and not if the request says to drop it", async () => {
      const messages = conversation(await think([go]));
      const thinking = { block_binding: { prefix_mismatch_behavior: "drop_block" } };
      expect(await statusOf(messages, { system: "Be long.", model: "claude-sonnet-5" })).toBe(200);
      expect(await statusOf(messages, { system: "Be long.", thinking })).toBe(200);
    });

    test("so that blocks may be left out at either end, but not between others", async () => {
      const blocks: object[] = [];
      while (blocks.length < 3) blocks.push(await think(conversation(...blocks)));
      const [a, b, c] = blocks;
      expect(await statusOf(conversation(undefined, b, c))).toBe(200);
      expect(await statusOf(conversation(a, b, undefined))).toBe(200);
      expect(await statusOf(conversation(a, undefined, c))).toBe(400);
    });
  });

  test("counts tokens for free, and refuses a field that is only about generating", async () => {
    model.play([]);
    const body = { model: "claude-sonnet-5-5", messages: [user("a".repeat(400))] };
    expect(await post("/v1/messages/count_tokens", body)).toEqual({ status: 200, text: '{"input_tokens":100}' });
    expect((await post("/v1/messages/count_tokens", { ...body, max_tokens: 9 })).status).toBe(400);
    expect([model.counts.length, model.requests.length, model.bill({ input: 1, output: 1 })]).toEqual([1, 0, 0]);
  });

  test("a new script does not give a conversation an id that it has", async () => {
    model.play([{ toolCalls: [{ name: "t" }] }]);
    const { text } = await post("/v1/messages", { ...valid, ...said(...round("call_0_0")) });
    expect(text).toContain('"id":"call_0x_0"');
  });
});

describe("OpenAI", () => {
  const call = (call_id: string) => ({ type: "function_call", call_id, name: "t", arguments: "{}" });
  const round = (call_id: string) => [call(call_id), { type: "function_call_output", call_id, output: "ok" }];
  const reasoning = { type: "reasoning", id: "rs_1", encrypted_content: "x" };
  const tool = (parameters: object, strict = false) => ({
    tools: [{ type: "function", name: "t", parameters, strict }],
  });
  const format = (schema: object) => ({ text: { format: { type: "json_schema", strict: true, schema } } });
  const optional = closed({ a: { type: "string" } }, { required: [] });
  const valid = {
    model: "gpt-6.1-sol",
    store: false,
    input: [go, reasoning, ...round("a")],
    ...tool(optional),
    ...format(closed({})),
  };

  refusals("/v1/responses", valid, [
    ["ill-formed text", { input: [user("\udc00")] }, "lone surrogate"],
    ["an unanswered call", { input: [go, call("a"), go] }, "call a has no result"],
    ["a repeated id", { input: [go, ...round("a"), ...round("a")] }, "must be unique"],
    ["a long id", { input: [go, ...round("a".repeat(65))] }, "must match the pattern"],
    ["reasoning that was not stored", { input: [go, { type: "reasoning", id: "rs_1" }, ...round("a")] }, "not found"],
    ["reasoning that leads to nothing", { input: [go, reasoning, go] }, "required following item"],
    ["a tiny output limit", { max_output_tokens: 15 }, "at least 16"],
    ["a choice of a tool that is not offered", { tool_choice: { type: "function", name: "u" } }, "not among"],
    ["an array without items", tool(object({ a: { type: "array" } })), "missing items"],
    ["a strict tool with an optional field", tool(optional, true), "must include 'a'"],
    ["a strict reply that is open", format(object({})), "'additionalProperties' must be false"],
    ["a strict reply with a field of any type", format(closed({ a: {} })), "must have a 'type'"],
  ]);
});

describe("Google", () => {
  const from = (role: string, ...parts: object[]) => ({ role, parts });
  const ask = from("user", { text: "Go." });
  const call = (thoughtSignature?: string) => from("model", { functionCall: { name: "t" }, thoughtSignature });
  const answer = from("user", { functionResponse: { name: "t", response: {} } });
  const signed = call("skip_thought_signature_validator");
  const tool = (field: object) => ({
    tools: [{ functionDeclarations: [{ name: "t", parameters: object({ field }) }] }],
  });
  const path = (model: string) => `/v1beta/models/${model}:streamGenerateContent`;
  // Only the calls of the current turn need signatures.
  const valid = { contents: [ask, call(), answer, ask, signed, answer], ...tool({ type: "string" }) };

  refusals(path("gemini-3.8-flash"), valid, [
    ["ill-formed text", { contents: [from("user", { text: "\ud83d" })] }, "lone surrogate"],
    ["an empty message", { contents: [from("user", { text: "" })] }, "must not be empty"],
    ["an unanswered call", { contents: [ask, signed, ask] }, "number of function response parts"],
    [
      "a call after the model's own message",
      { contents: [ask, from("model", { text: "So." }), signed, answer] },
      "immediately after",
    ],
    ["a missing signature", { contents: [ask, call(), answer] }, "missing a thought_signature"],
    ["a record", tool({ type: "object" }), "non-empty for OBJECT"],
    ["a reference", tool({ $ref: "#" }), "'$ref' is not permitted"],
    ["a mixed enum", tool({ type: "string", enum: ["a", 1] }), "only strings"],
    [
      "a reply with a field of any type",
      { generationConfig: { responseSchema: object({ a: {} }) } },
      "'type' must be specified",
    ],
  ]);

  test("a signature is good only for the model that made it, and Gemini 2.5 needs none", async () => {
    model.play(() => ({ toolCalls: [{ name: "t" }] }));
    const [, signature] = /"thoughtSignature":"(.+?)"/.exec((await post(path("gemini-3.8-flash"), valid)).text) ?? [];
    const body = { contents: [ask, call(signature), answer] };
    expect((await post(path("gemini-3.8-flash"), body)).status).toBe(200);
    expect((await post(path("gemini-3.5-flash"), body)).text).toContain("Corrupted thought signature");
    expect((await post(path("gemini-2.5-flash"), { contents: [ask, call(), answer] })).status).toBe(200);
  });
});

describe("a compatible server", () => {
  const calls = (...ids: string[]) => ({
    role: "assistant",
    tool_calls: ids.map((id) => ({ id, function: { name: "t" } })),
  });
  const result = (tool_call_id: string) => ({ role: "tool", tool_call_id, content: "ok" });
  const valid = { model: "llama", messages: [go, calls("a"), result("a"), calls("a"), result("a")] };

  refusals("/v1/chat/completions", valid, [
    ["ill-formed text", { messages: [user("\ud83d")] }, "lone surrogate"],
    ["an unanswered call", { messages: [go, calls("a", "b"), result("a")] }, "call b has no result"],
    ["an id twice in one reply", { messages: [go, calls("a", "a"), result("a"), result("a")] }, "must be unique"],
    ["an empty reply", { messages: [go, assistant(""), go] }, "content or tool_calls"],
    [
      "a prompt for Mistral after a result",
      { model: "devstral", messages: [...valid.messages, go] },
      "after role 'tool'",
    ],
    ["a call of Gemini's without its signature", { model: "google/gemini-3.8-flash" }, "missing a thought_signature"],
  ]);
});

describe("the prompt cache", () => {
  /** Blocks of 600 tokens each, with a marker on the last. */
  const request = (blocks: number, rest?: object) => ({
    model: "claude-sonnet-5-5",
    messages: [user(Array.from({ length: blocks }, (_, i) => text("a".repeat(2_400), i === blocks - 1 ? marker : {})))],
    ...rest,
  });

  test.each([
    ["the same prefix", request(2), 0, 1_200, 0],
    ["a prefix 19 blocks before the marker", request(21), 0, 1_200, 11_400],
    ["nothing 20 blocks before it", request(22), 0, 0, 13_200],
    ["nothing after five minutes", request(2), 300_000, 0, 1_200],
    ["nothing with other tools", request(2, { tools: [{ name: "t" }] }), 0, 0, 1_200],
    ["no messages with another tool_choice", request(2, { tool_choice: { type: "any" } }), 0, 0, 1_200],
    ["nothing for another model", request(2, { model: "claude-opus-5-5" }), 0, 0, 1_200],
    ["and writes nothing under the least length", request(1), 0, 0, 0],
  ])("reads %s", (_, next, afterMs, cacheRead, cacheWrite) => {
    const cache = new PromptCache();
    expect(cache.use(request(2), 0)).toEqual({ cacheRead: 0, cacheWrite: 1_200 });
    expect(cache.use(next, afterMs)).toEqual({ cacheRead, cacheWrite });
  });

  test("is off unless it is asked for, so that usage depends only on the request", async () => {
    const caching = await scriptedModel(() => "Done.", { promptCache: true });
    model.play(() => "Done.");
    for (const to of [model, model, caching, caching]) await post("/v1/messages", request(2), to);
    await caching.close();
    expect(model.requests.map(({ usage }) => usage)).toEqual(Array(2).fill({ input: 1_200, output: 2, cacheRead: 0 }));
    expect(caching.bill({ input: 1, output: 0, cacheWrite: 2, cacheRead: 0.5 })).toBe(0.003);
  });
});
