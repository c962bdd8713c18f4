// The actions that Temporal Cloud would bill for each kind of step, counted in real histories by the rules at
// https://docs.temporal.io/cloud/actions. Queries and heartbeats are in no history, and so are not counted.
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Client, Connection } from "@temporalio/client";
import { scriptedModel, startTestServer } from "../dist/testing/index.js";

/** Each is a name, and then its workflow and the run's options for a number of steps, if those need saying. */
const cases = [
  ["transform"],
  ["tool"],
  ["local tool"],
  ["limited tool"],
  ["cacheable tool, with a key", "cacheable tool", (steps) => ({ cacheKey: `missed-${steps}` })],
  ["agent"],
  ["agent, capped", "agent", () => ({ maxTotalCostUsd: 100 })],
  ["sleep"],
  ["approval"],
  ["suspend"],
  ["subworkflow"],
  ["map of 100 tools"],
  ["map of 100 batched tools"],
  ["graph of one tool"],
];

const STEPS = 5;

/** Temporal's index is behind by less than this. */
const INDEX_LAG_MS = 1500;

/** A child costs two: one here, and one for its own start. A signal is counted where it arrives. */
const BILLED = [
  "workflowExecutionStarted",
  "startChildWorkflowExecutionInitiated",
  "activityTaskScheduled",
  "timerStarted",
  "workflowExecutionSignaled",
  "workflowExecutionUpdateAccepted",
];

function actionsIn(events) {
  const attributes = (name) => events.flatMap((event) => event[`${name}EventAttributes`] ?? []);
  const upserts = attributes("upsertWorkflowSearchAttributes").filter(
    ({ searchAttributes }) => !searchAttributes.indexedFields.TemporalChangeVersion,
  );
  // All the local activities of one workflow task are one action.
  const tasks = new Set(attributes("markerRecorded").map((marker) => String(marker.workflowTaskCompletedEventId)));
  return BILLED.flatMap(attributes).length + upserts.length + tasks.size;
}

const model = await scriptedModel(() => "Yes.");
Object.assign(process.env, model.env);
const server = await startTestServer({ paths: [fileURLToPath(new URL("./action-workflows.mjs", import.meta.url))] });
const { client } = server;
const connection = await Connection.connect({ address: server.address });
const temporal = new Client({ connection });

/** Counts every workflow of the task queue, so that ledgers and limiters are included. */
async function totalActions() {
  await sleep(INDEX_LAG_MS);
  let total = 0;
  for await (const { workflowId, runId } of temporal.workflow.list({ query: `TaskQueue = '${server.taskQueue}'` }))
    total += actionsIn((await temporal.workflow.getHandle(workflowId, runId).fetchHistory()).events);
  return total;
}

let counted = 0;
async function actionsOf(workflow, steps, options) {
  const { runId } = await client.start(workflow, steps, options);
  for await (const event of client.stream(runId)) {
    if (event.type === "run_ended" && event.envelope.status !== "succeeded")
      throw new Error(`${workflow}: ${event.envelope.error.message}`);
    if (event.type !== "gate_opened") continue;
    await (workflow === "approval" ? client.approve(runId, { approved: true }) : client.resume(runId, { event: "go" }));
  }
  const before = counted;
  counted = await totalActions();
  return counted - before;
}

try {
  const empty = await actionsOf("transform", 0);
  console.log(`A run with no step: ${empty}\n${"".padEnd(36)}   first  further`);
  for (const [name, workflow = name, options = () => ({})] of cases) {
    const one = await actionsOf(workflow, 1, options(1));
    const further = ((await actionsOf(workflow, 1 + STEPS, options(1 + STEPS))) - one) / STEPS;
    console.log(`${name.padEnd(36)}${String(one - empty).padStart(8)}${further.toFixed(1).padStart(9)}`);
  }
} finally {
  await connection.close();
  await server.stop();
  await model.close();
}
