// @module-tag temporal
import { randomUUID } from "node:crypto";
import { createClient } from "perdure/client";
import { afterAll, beforeEach, expect, test } from "vitest";
import { lines, useEndpoint } from "../agents/endpoint.js";
import { outputOf, statusesOf, temporalHost } from "../support/hosts.js";
import { until } from "../support/until.js";
import { call, down, echo, said } from "./support.js";
import * as workflows from "./workflows.js";

const model = await useEndpoint();
const server = temporalHost(new URL("./workflows.ts", import.meta.url).pathname);
const { address, taskQueue, home } = server;
const client = createClient({ address, taskQueue, home });
afterAll(client.close);

let chat: string;
beforeEach(() => {
  chat = randomUUID();
});
const thread = async () => said(await client.threads.get(chat));
const say = (text?: string) => server.run(workflows.chat, { chat, text });
const retry = async (id: string, options = {}) => client.result((await client.retry(id, options)).runId);

test("a retry of a failed turn goes on from where it stopped, however often it fails", async () => {
  model.play([call("refund"), { text: "I have", breaks: "reset" }, call("refund", "8"), down, "Both refunded."]);
  const { run_id } = await say("Refund 7 and 8.");
  const second = await retry(run_id);
  expect(statusesOf(second)).toEqual({ reply: "failed", "reply/refund[1]": "succeeded" });
  const third = await retry(run_id);
  expect([outputOf(third), statusesOf(third)]).toEqual(["Both refunded.", { reply: "succeeded" }]);
  expect(await thread()).toEqual([
    ...["user: Refund 7 and 8.", "assistant: refund()", "tool: refund: 7"],
    ...["assistant: refund()", "tool: refund: 8", "assistant: Both refunded."],
  ]);
});

test.each(["cancel", "terminate"] as const)("after %s in a round, a retry makes only its other calls", async (stop) => {
  model.play([{ toolCalls: [...call("refund").toolCalls, ...call("close").toolCalls] }, "Done."]);
  const run = await server.start(workflows.chat, { chat, text: "Both." });
  await run.gates("reply/close[1]");
  await run.handle[stop]();
  await client.result(run.id);

  const { runId } = await client.retry(run.id);
  await until(async () => (await client.status(runId)).metadata.pending?.length);
  await client.approve(runId, { approved: true });
  const { steps } = await client.result(runId);
  expect(steps.filter(({ id, reused }) => id.includes("refund") && !reused)).toEqual([]);
  expect(await thread()).toEqual([
    ...["user: Both.", "assistant: refund() close()", "tool: refund: 7", "tool: close: 7", "assistant: Done."],
  ]);
});

test("a retry asks again for a reply that was not accepted", async () => {
  model.play(["Seven.", '{"n":7}']);
  const { run_id, error } = await server.run(workflows.checked, { chat });
  expect([error.code, outputOf(await retry(run_id))]).toEqual(["output_invalid", 7]);
  expect(await thread()).toEqual(["user: A number?", 'assistant: {"n":7}']);
});

test("a retry fails with thread_moved after another turn, a truncation or a deletion", async () => {
  const moves = [
    () => say("Never mind."),
    async () => client.threads.truncate(chat, { from: (await client.threads.get(chat)).messages[0].id }),
    () => client.threads.delete(chat),
  ];
  for (const move of moves) {
    chat = randomUUID();
    model.play([down, "All right."]);
    const { run_id } = await say("Refund it.");
    await move();
    const before = [await thread(), model.requests.length];
    expect((await retry(run_id)).error).toMatchObject({ code: "thread_moved", data: { step: "reply" } });
    expect([await thread(), model.requests.length]).toEqual(before);
  }
});

test("a retry does not bring back a deleted thread whose only prompt had overflowed", async () => {
  model.play(() => ({ status: 400, text: "prompt is too long: 9 tokens > 8 maximum" }));
  const { run_id, error } = await server.run(workflows.seeded, { chat, messages: [], text: "My secret." });
  expect([error.data.reason, await thread()]).toEqual(["context_overflow", []]);
  await client.threads.delete(chat);
  expect((await retry(run_id)).error?.code).toBe("thread_moved");
});

test("a retry of a run that never got the thread takes its turn at the end", async () => {
  model.play((request) => (request.index === 0 ? call("close") : echo(request)));
  const holder = await server.start(workflows.chat, { chat, text: "Close it." });
  await holder.gates("reply/close[0]");
  const waiter = await server.start(workflows.chat, { chat, text: "Later." });
  await waiter.until(({ logs }) => logs.length > 0);
  await waiter.cancel();
  await holder.approve({ approved: true });
  await Promise.all([holder.result(), waiter.result()]);
  expect(outputOf(await retry(waiter.id))).toBe("Re Later.");
});

test("a retry reuses a finished turn, and a fork replaces that turn and those after it", async () => {
  model.play(["1a", down, "2a", "2b", "1c", "2c", "Later."]);
  const turns = (first: string, second: string) => [
    "user: First?",
    `assistant: ${first}`,
    "user: Second?",
    `assistant: ${second}`,
  ];
  const retried = await retry((await server.run(workflows.twice, { chat })).run_id);
  expect(await thread()).toEqual(turns("1a", "2a"));
  await retry(retried.run_id, { from: "second" });
  expect(await thread()).toEqual(turns("1a", "2b"));
  const forked = await retry(retried.run_id, { from: "first" });
  expect(await thread()).toEqual(turns("1c", "2c"));
  expect(lines(model.requests[4])).toEqual(["user: First?"]);

  await say("And now?");
  expect((await retry(forked.run_id, { from: "second" })).error.code).toBe("thread_moved");
});

test("a turn that was compensated is taken anew, in its own place", async () => {
  model.play(["Booked as A.", down, "Booked as B.", "Confirmed."]);
  outputOf(await retry((await server.run(workflows.undone, { chat })).run_id));
  expect(await thread()).toEqual(["user: Book it.", "assistant: Booked as B."]);
});

test("truncate serves regenerate and edit, and the ids of what stays do not change", async () => {
  model.play(["One.", call("refund"), "Two.", "Two again.", "Edited."]);
  await say("1");
  await say("2");
  const ids = async () => (await client.threads.get(chat)).messages.map(({ id }) => id);
  const before = await ids();
  await expect(client.threads.truncate(chat, { from: before[4] })).rejects.toThrow("cannot be parted from its call");
  await client.threads.truncate(chat, { from: before[3] });
  await expect(client.threads.truncate(chat, { from: before[3] })).rejects.toMatchObject({ code: "unknown_message" });
  await say();
  expect(await thread()).toEqual(["user: 1", "assistant: One.", "user: 2", "assistant: Two again."]);
  expect((await ids()).slice(0, 3)).toEqual(before.slice(0, 3));

  await client.threads.truncate(chat, { from: before[2] });
  await say("3");
  expect(lines(model.requests.at(-1))).toEqual(["user: 1", "assistant: One.", "user: 3"]);
});

test("delete waits for the holder, may be given up, and may be asked for twice", async () => {
  model.play([call("close"), "Closed.", call("close"), "Closed."]);
  const park = async () => {
    const run = await server.start(workflows.chat, { chat, text: "Close it." });
    await run.gates("reply/close[0]");
    return run;
  };
  const first = await park();
  await expect(client.threads.delete(chat, { signal: AbortSignal.timeout(500) })).rejects.toThrow("timeout");
  await first.approve({ approved: true });
  await first.result();

  const second = await park();
  expect(await thread()).toHaveLength(7);
  const deleted = Promise.all([client.threads.delete(chat), client.threads.delete(chat)]);
  await second.approve({ approved: true });
  await deleted;
  expect([outputOf(await second.result()), await thread()]).toEqual(["Closed.", []]);
  expect((await client.list()).runs.filter((run) => JSON.stringify(run).includes("perdure.thread"))).toEqual([]);
});

test("an edit is refused if no worker is there, or if its arguments are wrong", async () => {
  const alone = createClient({ address, home, taskQueue: randomUUID() });
  await expect(alone.threads.delete(chat)).rejects.toMatchObject({ code: "no_worker" });
  await alone.close();
  const { threads } = client as any;
  await expect(threads.get("")).rejects.toThrow("a thread's name must be a string");
  await expect(threads.truncate(chat)).rejects.toThrow("truncate's options must be { from }");
  await expect(threads.truncate(chat, { from: 2 })).rejects.toThrow('"from" must be the id of a message');
  await expect(threads.truncate(chat, { after: "x" })).rejects.toThrow("from, signal");
});
