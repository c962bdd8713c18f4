// What a chat costs, against a scripted endpoint that answers at once: the wait for the first streamed text, and whether a
// turn gets slower as its thread grows.
import { fileURLToPath } from "node:url";
import { scriptedModel, startTestServer } from "../dist/testing/index.js";
import { figure, median, table, times } from "./report.mjs";

const ROUNDS = 21;
const REPLY = "Your order left our warehouse on Monday, and should be with you by Thursday. Is there anything else?";

let finishReply = () => {};
const model = await scriptedModel(({ prompt }) => {
  if (prompt !== "Slowly.") return REPLY;
  const finished = new Promise((resolve) => (finishReply = resolve));
  return { text: REPLY, hold: { after: "Your order", until: () => finished } };
});
Object.assign(process.env, model.env);
const paths = [fileURLToPath(new URL("./agent-workflows.mjs", import.meta.url))];
const { client, stop } = await startTestServer({ paths });

async function succeed(runId) {
  const { status, error } = await client.result(runId);
  if (status !== "succeeded") throw new Error(error.message);
}

async function timeRun(workflow, input) {
  const began = performance.now();
  await succeed((await client.start(workflow, input)).runId);
  // The endpoint keeps its requests, which are large in a long thread.
  model.requests.length = 0;
  return performance.now() - began;
}

async function timeFirstText(chat) {
  const began = performance.now();
  const { runId } = await client.start("bench-chat", { chat, text: "Slowly.", turns: 1 });
  for await (const { type } of client.stream(runId)) if (type === "text") break;
  const ms = performance.now() - began;
  finishReply();
  await succeed(runId);
  return ms;
}

/** Prints the median of each case, and its ratio to the first. The cases take turns, and the first round only warms up. */
async function compare(row, cases) {
  const taken = cases.map(() => []);
  for (let round = 0; round <= ROUNDS; round++) {
    for (const [index, [, time]] of cases.entries()) {
      const ms = await time(round);
      if (round > 0) taken[index].push(ms);
    }
  }
  for (const [index, [name]] of cases.entries())
    row(name, figure(median(taken[index])), times(median(taken[index]) / median(taken[0])));
}

try {
  await compare(table("From `client.start` to", "ms", "Ratio"), [
    ["The result of a one-step run", () => timeRun("bench-one-step")],
    ["A thread's first streamed text", () => timeFirstText("first")],
  ]);

  const turn = (workflow, chat, turns = 1) => timeRun(workflow, { chat, text: "Where is my order, please?", turns });
  for (let round = 0; round <= ROUNDS; round++) await turn("bench-chat", `short ${round}`, 9);
  await turn("bench-small-chat", "compacted", 999);
  await turn("bench-chat", "whole", 999);
  await compare(table("A run that takes", "ms", "Ratio"), [
    ["Turn 10", (round) => turn("bench-chat", `short ${round}`)],
    ["Turn 1,000, compacted at 8,000 tokens", () => turn("bench-small-chat", "compacted")],
    ["Turn 1,000, with all earlier turns in the request", () => turn("bench-chat", "whole")],
  ]);
} finally {
  await stop();
  await model.close();
}
