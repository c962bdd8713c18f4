// @module-tag temporal
import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { RunEvent } from "perdure/client";
import { afterAll, expect, test } from "vitest";
import { launch } from "../cli/perdure.js";
import { useQueue } from "../client/harness.js";
import { config, KEY, play, scratchFolder } from "../coding-agents/workspace.js";
import { until } from "../support/until.js";
import { startWorkerProcess } from "../support/worker-process.js";
import { useSlowModel } from "./slow-model.js";

process.env.PERDURE_ENCRYPTION_KEYS = `one:${randomBytes(32).toString("base64")}`;
const queue = useQueue("stream");
const { client } = queue;
const model = await useSlowModel();
const worker = await startWorkerProcess(queue, join(import.meta.dirname, "workflows.ts"), {
  env: model.env,
  options: { config },
});
afterAll(() => worker.kill());

function watch(runId: string, cursor?: string) {
  const events: RunEvent[] = [];
  const done = (async () => {
    for await (const event of client.stream(runId, { cursor })) events.push(event);
    return events;
  })();
  return {
    events,
    done,
    shows: (text: string) =>
      until(
        () => textOf(events),
        (shown) => shown === text,
      ),
  };
}

function textOf(events: RunEvent[]) {
  let text = "";
  for (const event of events) {
    if (event.type === "text") text += event.text;
    if (event.type === "text_reset") text = text.slice(0, event.keep);
  }
  return text;
}

const isText = ({ type }: RunEvent) => type.startsWith("text");
const isGate = ({ type }: RunEvent) => type.startsWith("gate");
const nameOf = (event: RunEvent) => ("step" in event ? `${event.type} ${event.step}` : event.type);
const names = (events: RunEvent[]) => events.filter((event) => !isText(event)).map(nameOf);

const nested = { runId: "", events: [] as RunEvent[] };
let wideId = "";

test("a stream gives steps at every depth, gates, and text while it arrives, with a reset for a retried call", async () => {
  const { runId } = await client.start("nested");
  const { events, done, shows } = watch(runId);
  const first = (await model.next()).say("Let me ");
  await shows("Let me ");
  first.say("look.").callTool();
  const second = (await model.next()).say("It is fi");
  await shows("Let me look.\n\nIt is fi");
  second.drop();
  (await model.next()).say("It is four.").end();
  const opened = await until(() => events.find((event) => event.type === "gate_opened"));
  expect(opened.gate).toMatchObject({ step: "inner/sign", kind: "approval" });
  await client.approve(runId, { approved: true });
  Object.assign(nested, { runId, events: await done });

  expect(textOf(events)).toBe("Let me look.\n\nIt is four.");
  expect(events.filter(({ type }) => type === "text_reset")).toMatchObject([{ step: "inner/ask", keep: 14 }]);
  const around = (step: string, ...inside: string[]) => [`step_started ${step}`, ...inside, `step_ended ${step}`];
  expect(names(events).filter((name) => !/each\[|both\//.test(name))).toEqual([
    ...around("prepare", ...around("prepare/a"), ...around("prepare/b")),
    ...around("each"),
    ...around(
      "inner",
      ...around("inner/ask", ...around("inner/ask/math.double[0]")),
      ...around("inner/sign", "gate_opened inner/sign", "gate_closed inner/sign"),
    ),
    ...around("both"),
    "run_ended",
  ]);
  const inside = (step: string) =>
    names(events).slice(names(events).indexOf(`step_started ${step}`) + 1, names(events).indexOf(`step_ended ${step}`));
  expect(inside("each").sort()).toEqual([...around("each[0]/twice"), ...around("each[1]/twice")].sort());
  expect(inside("both").sort()).toEqual([...around("both/x/last"), ...around("both/y/last")].sort());
  expect(events.at(-1)).toMatchObject({ envelope: { status: "succeeded" } });
});

/** From each of these events, the rest of the stream must make up the whole. */
async function expectResumes(from: number[], kept: (event: RunEvent) => boolean) {
  const { runId, events } = nested;
  await Promise.all(
    from.map(async (index) => {
      const joined = [...events.slice(0, index + 1), ...(await watch(runId, events[index]?.cursor).done)];
      expect(names(joined.filter(kept)).sort(), `after ${index}`).toEqual(names(events.filter(kept)).sort());
      expect(textOf(joined), `after ${index}`).toBe(textOf(events));
    }),
  );
}

test("a stream resumes from the cursor of any event with nothing lost or doubled", async () => {
  await expectResumes([...nested.events.keys()], () => true);
});

test("text is encrypted in storage", () => {
  const folder = join(queue.home, "storage/tmp/text");
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  expect(files).toHaveLength(3);
  for (const file of files) expect(readFileSync(join(file.parentPath, file.name), "latin1")).not.toMatch(/look|four/);
});

test("another process prints an agent's text while it arrives, and none of it twice after a retried call", async () => {
  const { runId } = await client.start("talk");
  const watching = launch(["status", runId, "--watch"], { env: queue.env, cwd: queue.folder });
  const first = (await model.next()).say("Alpha beta ");
  await watching.says("│ Alpha beta ");
  first.drop();
  const second = (await model.next()).say("Alpha ").say("beta gamma\n\u001b[2Jwrong");
  await watching.says("wrong");
  second.drop();
  (await model.next()).say("Alpha beta gamma\nright").end();

  const { code, stderr } = await watching.done;
  expect(code).toBe(0);
  for (const word of ["Alpha", "beta", "gamma", "right"]) expect(stderr.split(word), stderr).toHaveLength(2);
  expect(stderr).toContain("│ \\u001b[2Jwrong\n");
  expect(stderr).toMatch(/its last 9 characters above came from a reply that was dropped\n.*│ right\n.*✓ ask/s);
});

test("text that was cut off at the output limit is void once it is generated again", async () => {
  const { runId } = await client.start("talk");
  (await model.next()).say("Once upon").end("length");
  (await model.next()).say("Once upon a time.").end();
  const events = await watch(runId).done;
  expect(events.filter(isText)).toMatchObject([{ text: "Once upon" }, { keep: 0 }, { text: "Once upon a time." }]);
});

test("inline reasoning is never streamed, and is void if only its closing tag shows what it was", async () => {
  const tagged = await client.start("talk");
  (await model.next()).say("<thi").say("nk>Hm.</th").say("ink>\n").say("\nYes.").end();
  expect((await watch(tagged.runId).done).filter(isText)).toMatchObject([{ text: "Yes." }]);

  const { events, done, shows } = watch((await client.start("talk")).runId);
  const reply = (await model.next()).say("Hm.");
  await shows("Hm.");
  reply.say("</think>It is so.").end();
  await done;
  expect(textOf(events)).toBe("It is so.");
});

test("a coding agent's text arrives across its gates, with its key masked though it comes in two pieces", async () => {
  const key = [{ say: `Using ${KEY.slice(0, 9)}` }, { say: `${KEY.slice(9)}.` }];
  const prompt = play([...key, { ask: "deploy" }, { say: "Done, hunter" }]);
  const { runId } = await client.start("coding", prompt, { cwd: scratchFolder() });
  const { events, done } = watch(runId);
  await until(() => events.some(isGate) && textOf(events) === "Using [redacted].\n\n");
  await client.approve(runId, { approved: true });
  expect(textOf(await done)).toBe("Using [redacted].\n\nDone, hunter");
});

test("a wide fan-out gives each item's events once", async () => {
  wideId = (await client.start("wide")).runId;
  const all = names(await watch(wideId).done);
  expect([all.length, new Set(all).size]).toEqual([1_203, 1_203]);
});

test("a wrong run or cursor is refused, and a signal ends a stream", async () => {
  await expect(watch("no-such-run").done).rejects.toMatchObject({ code: "unknown_run" });
  await expect(watch(nested.runId, "nonsense").done).rejects.toThrow('the cursor must be the "cursor" of an event');
  await expect(watch(wideId, nested.events[0]?.cursor).done).rejects.toThrow("the cursor is of another run");

  const { runId } = await client.start("talk");
  const reply = await model.next();
  const stop = new AbortController();
  const read = async () => {
    for await (const _ of client.stream(runId, { signal: stop.signal })) setTimeout(() => stop.abort("enough"), 20);
  };
  await expect(read()).rejects.toBe("enough");
  reply.say("Done.").end();
  expect((await client.result(runId)).status).toBe("succeeded");
});

test("a closed run streams and resumes with no worker, and says how much its envelopes have left out", async () => {
  await worker.kill();
  const { events } = nested;
  const some = ["step_ended prepare/a", "step_started each[1]/twice", "text inner/ask", "step_started both/x/last"];
  const [, whole, wide] = await Promise.all([
    expectResumes(
      some.map((name) => events.map(nameOf).indexOf(name)),
      (event) => !isGate(event),
    ),
    watch(nested.runId).done,
    watch(wideId).done,
  ]);
  expect(textOf(whole)).toBe(textOf(events));
  expect(names(whole).sort()).toEqual(names(events.filter((event) => !isGate(event))).sort());
  const told = wide.map((event) => (event.type === "omitted" ? event.count : Number(event.type.startsWith("step"))));
  expect(wide.map(nameOf)).toContain("omitted");
  expect(told.reduce((sum, count) => sum + count)).toBe(1_202);
});
