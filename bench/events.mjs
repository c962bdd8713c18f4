// One run takes 50,000 events from eight senders, through a worker that is killed halfway.
import assert from "node:assert/strict";
import { figure, times } from "./report.mjs";

const EVENTS = 50_000;
const SENDERS = 8;
/** This many are sent while there is no worker. */
const IN_THE_OUTAGE = 1_000;

/** The numbers of the events, in the order in which the server recorded them in the run's histories. */
async function recordedOrder(temporal, workflowId) {
  const histories = [];
  let runId;
  do {
    const { events } = await temporal.workflow.getHandle(workflowId, runId).fetchHistory();
    const signals = events.flatMap((event) => event.workflowExecutionSignaledEventAttributes?.input.payloads ?? []);
    histories.unshift(signals.map(({ data }) => JSON.parse(Buffer.from(data)).payload));
    runId = events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId;
  } while (runId);
  return histories.flat();
}

export async function events({ client, temporal, worker }) {
  const { runId } = await client.start("events", EVENTS);
  const handle = temporal.workflow.getHandle(runId);
  let sent = 0;
  const sender = async (upTo) => {
    while (sent < upTo) {
      const n = sent++;
      await handle.signal("resume", { event: "tick", id: `tick ${n}`, payload: n });
    }
  };
  const send = (upTo) => Promise.all(Array.from({ length: SENDERS }, () => sender(upTo)));

  await handle.query("result");
  await send(EVENTS / 2);
  await worker.current.stop();
  await send(sent + IN_THE_OUTAGE);
  await worker.restart();
  await handle.query("result");
  await send(EVENTS);

  const { outputs, error } = await client.result(runId);
  const { done, hash, marks } = outputs.result ?? assert.fail(error.message);
  const order = [...new Set(await recordedOrder(temporal, runId))];
  assert.deepEqual([done, order.length], [EVENTS, EVENTS]);
  assert.equal(
    hash,
    order.reduce((sum, n) => (sum * 31 + n) % 1_000_000_007, 0),
    "the run took events in another order, or one of them twice",
  );
  const [first, last] = [marks[1] - marks[0], marks.at(-1) - marks.at(-2)];
  const rate = figure(EVENTS / ((marks.at(-1) - marks[0]) / 1_000));
  return [
    runId,
    "Loop of 50,000 events, across a killed worker",
    `each once and in order, ${rate} a second; the last thousand take ${times(last / first)} the first`,
  ];
}
