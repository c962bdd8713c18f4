import { modelMessageSchema } from "ai";
import { expect, test } from "vitest";
import { toModelMessages } from "../../dist/client/model-messages.js";
import { encodeValue } from "../../dist/contracts/values.js";

const reply = (...parts: object[]) => ({ role: "assistant", adapter: "a", limit: 10, parts });
const result = (id: string, more: object) => ({ role: "tool", id, name: "look", ...more });
const picture = { mediaType: "image/png", data: "AAAA" };

const messages: any[] = [
  { role: "system", text: "Be brief." },
  { role: "user", text: "Hi" },
  reply(
    { type: "text", text: "<think>Hm.</think>Looking.", aside: 18 },
    { type: "call", id: "a", name: "look", arguments: '{"n":1}' },
    { type: "call", id: "b", name: "look", arguments: '{"n":' },
  ),
  result("a", { output: encodeValue({ at: new Date(0), count: 2n }).wire }),
  result("b", { output: "input_invalid: not JSON", failed: true }),
  result("c", { output: { secret: 1 }, shown: "A picture.", files: [picture] }),
  { role: "user", text: "Hi", files: [picture] },
];

test("stored messages become valid messages of the AI SDK, with what the model read", () => {
  const converted = toModelMessages(messages);
  for (const message of converted) modelMessageSchema.parse(message);
  expect(converted.map(({ content }) => content)).toMatchObject([
    "Hi",
    [
      { type: "reasoning", text: "<think>Hm.</think>" },
      { type: "text", text: "Looking." },
      { type: "tool-call", toolCallId: "a", toolName: "look", input: { n: 1 } },
      { type: "tool-call", toolCallId: "b", input: {} },
    ],
    [{ toolCallId: "a", output: { type: "json", value: { at: "1970-01-01T00:00:00.000Z", count: "2" } } }],
    [{ output: { type: "error-text", value: "input_invalid: not JSON" } }],
    [{ output: { type: "content", value: [{ text: "A picture." }, { type: "image-data", ...picture }] } }],
    [{ type: "file", ...picture }, { text: "Hi" }],
  ]);
});

test("ids differ between equal messages, and outlast later turns, summaries and another system prompt", () => {
  const idsOf = (list: any[]) => toModelMessages(list).map(({ id }) => id);
  const ids = idsOf([...messages, messages[1], messages[1]]);
  expect(new Set(ids).size).toBe(8);
  expect(idsOf([messages[1], { role: "summary", text: "A greeting." }, ...messages.slice(2, 4)])).toEqual(
    ids.slice(0, 3),
  );
});
