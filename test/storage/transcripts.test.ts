import { setImmediate } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { encodeValue } from "../../dist/contracts/values.js";
import { hashesIn, putContent } from "../../dist/storage/content.js";
import { memoryStorage } from "../../dist/storage/memory-storage.js";
import { nextPage, readPages } from "../../dist/storage/pages.js";
import { appendToTranscript, cutTranscript, readTranscript, Transcript } from "../../dist/storage/transcripts.js";
import { putValue, resolveValue } from "../../dist/storage/values.js";

const user = (text: string) => ({ role: "user", text }) as const;
const reply = (text: string, rest = {}): any => ({
  role: "assistant",
  adapter: "a",
  parts: [{ type: "text", text }],
  limit: 1,
  ...rest,
});
const textOf = (message: any) => message.text ?? message.output ?? message.parts[0].text;
const read = async (storage: any, transcript: any) => (await readTranscript(storage, transcript)).map(textOf);

/** Writes pages as another process would have, so that this one has none of them in its cache. */
async function written(storage: any, count: number, start: number) {
  let last: any;
  for (let index = 0; index < count; index++) {
    const page = { ...nextPage(last, [user(`${start} ${index}`)]), start: Math.min(start, index) };
    last = { ...page, hash: await putContent(storage, "values", Buffer.from(JSON.stringify(page))) };
  }
  return last;
}

test("a page has few links, and a thousand pages are read in few round trips", async () => {
  const storage = memoryStorage();
  const last = await written(storage, 1_000, 0);
  let [trips, links, waiting] = [0, 0, undefined as Promise<void> | undefined];
  const pages = await readPages(last, 0, async (hash) => {
    waiting ??= setImmediate().then(() => {
      trips++;
      waiting = undefined;
    });
    await waiting;
    const page = JSON.parse(String(await storage.get(`values/${hash}`)));
    links = Math.max(links, Object.keys(page.links).length);
    return page;
  });
  expect(pages.map(({ index }) => index)).toEqual([...Array(1_000).keys()]);
  expect(trips).toBeLessThanOrEqual(20);
  expect(links).toBeLessThanOrEqual(13);
});

test("a call reads only the pages of its window, the next call none, and each writes one", async () => {
  const memory = memoryStorage();
  const { hash } = await written(memory, 1_000, 990);
  const calls: string[] = [];
  const counted =
    (name: "get" | "put") =>
    (key: string, bytes?: any): any =>
      calls.push(name) && memory[name](key, bytes);
  const storage = { ...memory, get: counted("get"), put: counted("put") };
  const first = await Transcript.open(storage, { $perdure: "stored", sha256: hash, bytes: 0 }, []);
  const second = await Transcript.open(storage, await first.saveWith(reply("One.")), [user("More?")]);
  await second.saveWith(reply("Two."));
  expect(calls).toEqual([...Array(10).fill("get"), "put", "put"]);
});

test("a transcript of an earlier release, and one that a user's cache has held, open and go on", async () => {
  const storage = memoryStorage();
  const put = async (value: unknown) => (await putValue(storage, encodeValue(value))).wire;
  const putWire = async (wire: any) => (await putValue(storage, { wire, bytes: 0 })).wire;
  const result = { role: "tool", id: "1", name: "t", output: await put("Stored.") };
  const pages = [
    [user("Hi."), reply("Hal", { unfinished: "text" })],
    [reply("lo.", { continues: true }), result],
  ];
  const old = await putWire(await Promise.all(pages.map((messages) => putWire({ v: 1, messages }))));
  const continued = await appendToTranscript(storage, old, [user("More.")]);

  const all = ["Hi.", "Hallo.", "Stored.", "More."];
  expect(await read(storage, old)).toEqual(all.slice(0, -1));
  expect(await read(storage, continued)).toEqual(all);
  for (const [transcript, added] of [
    [old, [user("More."), user("Last.")]],
    [continued, [user("Last.")]],
  ] as const) {
    const elsewhere = memoryStorage();
    const inlined = await resolveValue(storage, transcript);
    expect(await read(elsewhere, await appendToTranscript(elsewhere, inlined, [...added]))).toEqual([...all, "Last."]);
  }
});

/** Returns the text of every object that a collection would keep for a transcript. */
async function reachable(storage: any, transcript: unknown) {
  const texts = [JSON.stringify(transcript)];
  const seen = new Set<string>();
  for (const text of texts) {
    for (const hash of hashesIn(Buffer.from(text))) {
      if (!seen.has(hash)) texts.push(String(await storage.get(`values/${hash}`)));
      seen.add(hash);
    }
  }
  return texts.join("\n");
}

test("a cut keeps the first messages, and nothing that reaches the others, whatever has been summarised", async () => {
  const turn = fc.record({ halves: fc.boolean(), system: fc.boolean(), keeps: fc.option(fc.nat(3), { freq: 2 }) });
  const property = fc.asyncProperty(fc.array(turn, { minLength: 1, maxLength: 12 }), fc.nat(), async (turns, at) => {
    const storage = memoryStorage();
    let state: any;
    for (const [n, { halves, system, keeps }] of turns.entries()) {
      let opened = await Transcript.open(storage, state, []);
      const prompts = opened.entries.filter(({ message }) => message.role === "user").map(({ position }) => position);
      const covers = keeps === null ? undefined : [...prompts.slice(1), opened.length].at(-1 - keeps);
      if (covers) {
        const covered = opened.entries.filter(
          ({ position, message }) => message.role === "summary" || (position < covers && message.role !== "system"),
        );
        const text = `summary of ${covered.map(({ message }) => textOf(message))}`;
        state = await opened.saveSummary({ role: "summary", adapter: "a", text, covers }, false);
      }
      opened = await Transcript.open(storage, state, [
        ...(system ? [{ role: "system", text: `<s${n}>` } as const] : []),
        user(`<u${n}>`),
      ]);
      state = await opened.saveWith(reply(`<a${n}>`, halves ? { unfinished: "text" } : {}));
      if (halves) state = await appendToTranscript(storage, state, [reply(`<b${n}>`, { continues: true })]);
    }
    const whole = await read(storage, state);
    const length = at % (whole.length + 1);
    const cut = await cutTranscript(storage, state, length);
    const marks = (text: unknown) => new Set(String(text).match(/<\w+>/g));
    const kept = whole.slice(0, length);
    expect(await read(storage, cut)).toEqual(kept);
    expect(marks(await reachable(storage, cut))).toEqual(marks(kept));

    const window = (await Transcript.open(storage, cut, [])).entries.map(({ message }) => textOf(message));
    const said = (texts: string[]) => [...marks(texts)].filter((mark) => !mark.startsWith("<s")).sort();
    expect(said(window)).toEqual(said(kept));
    expect(window.find((text) => text.startsWith("<s"))).toBe(kept.findLast((text) => text.startsWith("<s")));
  });
  await fc.assert(property, { seed: 13, numRuns: 150 });
});
