// @module-tag slow
import { expect, test } from "vitest";
import { memoryStorage } from "../../dist/storage/memory-storage.js";
import { getHead, threadFolder } from "../../dist/storage/thread-heads.js";
import { readTranscript } from "../../dist/storage/transcripts.js";
import { GcMarker } from "../../dist/worker/gc/marker.js";
import { CLAUDE, useEndpoint } from "../agents/endpoint.js";
import { inProcessHost, outputOf } from "../support/hosts.js";
import { filler, isSummarizer, sizeOf, summaryOf, textOf } from "./support.js";
import { chat } from "./workflows.js";

const model = await useEndpoint();

test("a thread of 1,000 turns stays in a window of 8,000 tokens, remembers its first, and is stored in linear space", async () => {
  const memory = memoryStorage();
  let written = 0;
  const put = (key: string, bytes: Uint8Array) => {
    written += bytes.length;
    return memory.put(key, bytes);
  };
  const storage = { ...memory, put };
  const host = inProcessHost({ config: { storage, contextWindows: { [CLAUDE]: 8_000 } } });

  let [largest, summaries] = [0, 0];
  const writtenBy: number[] = [];
  for (let turn = 1; turn <= 1_000; turn++) {
    model.play((request) => (isSummarizer(request) ? summaryOf(request) : `Reply ${turn}. ${filler(35)}`));
    const text = `${turn === 1 ? "FACT-first" : `Turn ${turn}.`} ${filler(35)}`;
    outputOf(await host.run(chat, { chat: "long", text }));
    largest = Math.max(largest, ...model.requests.map((request) => sizeOf(request) + request.maxOutputTokens!));
    summaries += model.requests.filter(isSummarizer).length;
    writtenBy[turn] = written;
  }
  expect(largest).toBeLessThanOrEqual(8_000);
  expect(summaries).toBeGreaterThan(10);
  expect(summaries).toBeLessThan(30);
  expect(textOf(model.requests.at(-1)!)).toContain("FACT-first");
  expect(writtenBy[1_000]! / writtenBy[500]!).toBeLessThan(2.1);

  // The collector's mark phase reaches every page from the thread's head.
  const marker = new GcMarker(storage, []);
  const pages: string[] = [];
  for await (const { key } of storage.list("")) {
    if (key.startsWith("values/")) pages.push(key);
    else marker.keep(key, "readable");
  }
  for (const key of pages) marker.addCandidate(key);
  await marker.finish();
  expect([pages.length, pages.filter((key) => marker.isCandidate(key))]).toEqual([1_000 + summaries, []]);

  const { state } = (await getHead(storage, threadFolder("long"))).head.conversation;
  const messages = await readTranscript(storage, state);
  expect(messages.filter(({ role }) => role === "user" || role === "assistant")).toHaveLength(2_000);
}, 300_000);
