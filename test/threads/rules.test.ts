import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { messagesFrom } from "../../dist/activities/threads/import-messages.js";
import { encodeValue } from "../../dist/contracts/values.js";
import { memoryStorage } from "../../dist/storage/memory-storage.js";
import { getHead, putHead, threadFolder } from "../../dist/storage/thread-heads.js";
import { placeTurn } from "../../dist/workflows/threads/place-turn.js";

describe("where a turn belongs", () => {
  const at = (state: string) => ({ state });
  const point = { state: "during b", toolCalls: 1 };
  const a = { key: "a", prompt: "p", before: at("before a"), done: true };
  const b = { key: "b", prompt: "p", before: at("before b"), point };
  const failed = { conversation: at("now"), turns: [a, b] };
  const ended = { conversation: at("now"), turns: [a, { ...b, done: true }] };

  test.each([
    ["another run's goes at the end", ended, { key: "c" }, ["now", ""]],
    ["the run's next one remembers those before it", ended, { key: "c", follows: "b" }, ["now", "ab"]],
    ["one after a turn that was caught forgets them", failed, { key: "c", follows: "a" }, ["now", ""]],
    ["a retried one goes on", failed, { key: "b", earlier: "go on" }, ["before b", "a", point]],
    ["so does one whose end was not recorded", ended, { key: "b", earlier: "go on" }, ["before b", "a", point]],
    ["a new prompt follows a failed turn", failed, { key: "b", earlier: "go on", prompt: "q" }, ["now", "a"]],
    ["and replaces a finished one", ended, { key: "b", earlier: "go on", prompt: "q" }, ["before b", "a"]],
    ["a forked one replaces itself and what followed", ended, { key: "a", earlier: "again" }, ["before a", ""]],
    ["the fork's next one is taken anew", ended, { key: "c", earlier: "again", follows: "b" }, ["now", "ab"]],
    ["one that a crash repeats replaces itself", failed, { key: "b" }, ["before b", "a"]],
    ["one that others have built on has no place", ended, { key: "z", earlier: "go on" }, undefined],
  ])("%s", (_, head, turn, expected) => {
    const placed = placeTurn(head, { prompt: "p", ...turn });
    const keys = placed?.turns.map(({ key }) => key).join("");
    expect(placed && [placed.before.state, keys, ...(placed.point ? [placed.point] : [])]).toEqual(expected);
  });
});

describe("a thread's head", () => {
  const folder = threadFolder("t");
  const head = (state: string) => ({ conversation: { state }, turns: [] });
  const stateIn = async (storage) => (await getHead(storage, folder)).head.conversation.state;

  test("is the latest holder's last, in whatever order the writes land", async () => {
    const versions = [9, 10, 11].flatMap((epoch) => [0, 9, 10].map((serial) => ({ epoch, serial })));
    const property = fc.asyncProperty(fc.shuffledSubarray(versions, { minLength: versions.length }), async (order) => {
      const storage = memoryStorage();
      let highest = 0;
      for (const version of order) {
        highest = Math.max(highest, version.epoch);
        const isKept = await putHead(storage, folder, version, head(`${version.epoch}.${version.serial}`));
        expect(isKept).toBe(version.epoch === highest);
      }
      expect(await stateIn(storage)).toBe("11.10");
    });
    await fc.assert(property, { seed: 13, numRuns: 30 });
  });

  test("is found by a reader whose listing has missed both the old version and the new", async () => {
    const storage = memoryStorage();
    await putHead(storage, folder, { epoch: 1, serial: 0 }, head("there"));
    let listings = 0;
    async function* list(prefix: string) {
      const isBlind = listings++ === 0;
      for await (const object of storage.list(prefix)) if (!isBlind || !/\d$/.test(object.key)) yield object;
    }
    expect(await stateIn({ ...storage, list })).toBe("there");
  });

  test("that is damaged is never taken for an empty thread", async () => {
    const storage = memoryStorage();
    await storage.put(`${folder}1-1`, Buffer.from("{"));
    await expect(stateIn(storage)).rejects.toMatchObject({ code: "storage_damaged" });
  });
});

describe("a step's messages", () => {
  const read = (messages: unknown) => messagesFrom(memoryStorage(), encodeValue(messages).wire);
  const user = (...content: unknown[]) => ({ role: "user", content });
  const calling = { role: "assistant", content: [{ type: "tool-call", toolCallId: "c1", toolName: "f", input: {} }] };
  const result = (output: unknown) => ({
    role: "tool",
    content: [{ type: "tool-result", toolCallId: "c1", toolName: "f", output }],
  });
  const answered = result({ type: "text", value: "ok" });

  test.each([
    [{ messages: [] }, 'Give its "messages"'],
    [["Hi."], "messages[0] must be { role, content }"],
    [[{ role: "human", content: "Hi." }], "Roles: system, user, assistant, tool"],
    [[{ role: "user", parts: [] }], "convertToModelMessages"],
    [[{ role: "assistant", content: null }], "messages[0].content is null"],
    [[user({ type: "text", text: "Hi." }, { type: "image_url" })], "messages[0].content[1] is not a valid part"],
    [[user({ type: "image", image: "https://example.com/a.png" })], "messages[0].content[0]: it is a link"],
    [[user({ type: "file", data: "AAAA", mediaType: "audio/wav" })], "Types: application/pdf"],
    [[calling, user()], 'messages[0]: no "tool" message after it has the result of c1'],
    [[user(), calling], "messages[1]: no"],
    [[calling, answered, answered], "messages[2]:"],
    [[calling, result("ok")], "messages[1].content[0] is not a valid part"],
  ])("%j is refused", async (messages, problem) => {
    await expect(read(messages)).rejects.toMatchObject({
      code: "input_invalid",
      message: expect.stringContaining(problem),
    });
  });

  test("a picture is the same as bytes, in base64 and in a data URL", async () => {
    const forms = [
      { type: "image", image: new Uint8Array([1, 2, 3]), mediaType: "image/png" },
      { type: "image", image: "data:image/png;base64,AQID" },
      { type: "file", data: "AQID", mediaType: "image/png" },
    ];
    const [first, ...others] = await read(forms.map((form) => user(form)));
    expect([first.files.length, ...others]).toEqual([1, first, first]);
  });

  test("an error and a denial stay failures", async () => {
    const outputs = [
      { type: "error-json", value: { no: 1 } },
      { type: "execution-denied" },
      { type: "json", value: 1 },
    ];
    const messages = await read(outputs.flatMap((output) => [calling, result(output)]));
    expect(messages.filter(({ role }) => role === "tool").map(({ failed }) => failed)).toEqual([true, true, undefined]);
  });
});
