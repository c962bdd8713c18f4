// @module-tag slow
import { expect, test } from "vitest";
import { externalHandlers } from "../../dist/activities/agents/external/run-turn.js";
import { createInvoke } from "../../dist/activities/handler.js";
import { noSpend } from "../../dist/contracts/spend.js";
import { memoryStorage } from "../../dist/storage/memory-storage.js";
import { runInProcess } from "../../dist/worker/in-process/run-workflow.js";
import { single } from "./workflows.js";
import { config, play, workspace } from "./workspace.js";

// Temporal picks the worker, so these tests stand in for it: two workers' handlers, and the storage that they share.
async function askedOnOneOfTwo() {
  const space = workspace();
  const context = { storage: memoryStorage(), signal: new AbortController().signal };
  const [owner, other] = [0, 1].map(() => {
    const invoke = createInvoke(externalHandlers({ config }));
    return async (op: string, request: object) => ((await invoke({ v: 1, op, request }, context)) as any).result;
  });
  const take = [{ ask: "deploy" }, { say: "Done." }];
  const request = {
    turn: "turn",
    adapter: "scripted",
    cwd: space.cwd,
    prompt: play(take, take),
    policy: { awaiting: "escalate" },
    timeoutMs: 60_000,
    workedMs: 0,
    progress: { spend: noSpend() },
    denied: [],
  };
  const { ask, progress } = await owner("perdure.turn", request);
  return { ...space, owner, other, answer: { ...request, progress, answered: { ...ask, approved: true } } };
}

test("a worker passes on an answer whose process is with another", async () => {
  const { owner, other, answer, events } = await askedOnOneOfTwo();
  expect(await other("perdure.turn", answer)).toEqual({ type: "elsewhere" });
  expect(await owner("perdure.turn", answer)).toMatchObject({ type: "ended" });
  expect(events("start")).toHaveLength(1);
});

test("a worker that takes over has the other's process killed, so the approval is used once", async () => {
  const { other, answer, events, emptied } = await askedOnOneOfTwo();
  expect(await other("perdure.turn", { ...answer, takeOver: true })).toMatchObject({ type: "ended" });
  await emptied();
  expect(events("answer")).toMatchObject([{ choice: "allow_once", pid: events("load")[0].pid }]);
});

test("a cancellation that reaches another worker still ends the process", async () => {
  const { other, answers, emptied } = await askedOnOneOfTwo();
  await other("perdure.abandon", { turn: "turn" });
  await emptied();
  expect(answers()).toEqual([]);
});

test("an answer is offered eight times before a worker is told to take over", async () => {
  const { cwd, answers } = workspace();
  const offers: any[] = [];
  const intercept = (invoke: any) => async (invocation: any, context: object) => {
    if (invocation.request?.answered === undefined) return invoke(invocation, context);
    offers.push(invocation.request);
    return invocation.request.takeOver ? invoke(invocation, context) : { result: { type: "elsewhere" } };
  };
  const approve = () => true;
  await runInProcess(
    { workflow: single, input: { cwd, prompt: play([{ ask: "deploy" }]) }, config, approve },
    { intercept },
  );

  expect(offers.map(({ takeOver }) => takeOver)).toEqual([...Array(8).fill(false), true]);
  expect(answers()).toEqual(["deploy: allow_once"]);
});
