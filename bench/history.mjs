// How many events an agent's tool round adds to its workflow's history, and a child's gate to its root's.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Client, Connection } from "@temporalio/client";
import { scriptedModel, startTestServer } from "../dist/testing/index.js";
import { figure, table } from "./report.mjs";

const [ROUNDS, GATES] = [50, 400];

/** Signals that come together share a workflow task, which would make each of them cheaper. */
const SIGNAL_GAP_MS = 120;

let roundsLeft = 0;
const model = await scriptedModel(() => (roundsLeft-- > 0 ? { toolCalls: [{ name: "plain", input: {} }] } : "Yes."));
Object.assign(process.env, model.env);
const server = await startTestServer({ paths: [fileURLToPath(new URL("./history-workflows.mjs", import.meta.url))] });
const { client } = server;
const connection = await Connection.connect({ address: server.address });
const temporal = new Client({ connection });

async function eventsAtEnd(runId) {
  const { status, error } = await client.result(runId);
  assert.equal(status, "succeeded", error.message);
  return (await temporal.workflow.getHandle(runId).describe()).historyLength;
}

async function withRounds(count) {
  roundsLeft = count;
  return eventsAtEnd((await client.start("rounds")).runId);
}

async function perGate(answer) {
  const { runId } = await client.start("gates", GATES);
  let pending = [];
  for (; pending.length < GATES; await sleep(300)) ({ pending = [] } = (await client.status(runId)).metadata);
  for (const { step } of pending) await answer(runId, { approved: true, step });
  return (await eventsAtEnd(runId)) / GATES;
}

const bySignal = (runId, decision) =>
  temporal.workflow
    .getHandle(runId)
    .signal("approve", decision)
    .then(() => sleep(SIGNAL_GAP_MS));

try {
  const row = table("What", "Events");
  row("An agent's tool round", figure(((await withRounds(1 + ROUNDS)) - (await withRounds(1))) / ROUNDS));
  row("A child's gate that the client answers", figure(await perGate(client.approve)));
  row("A child's gate that a signal answers", figure(await perGate(bySignal)));
} finally {
  await connection.close();
  await server.stop();
  await model.close();
}
