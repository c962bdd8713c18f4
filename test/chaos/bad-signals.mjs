const payload = (data, metadata) => ({
  data: Buffer.from(data),
  metadata: Object.fromEntries(Object.entries(metadata).map(([name, value]) => [name, Buffer.from(value)])),
});
const json = (text) => payload(text, { encoding: "json/plain" });

const NAMES = ["approve", "resume", "perdure.message", "perdure.ledger.hold", "unheard-of"];
const PROTOBUF = [
  payload([8, 1], { encoding: "binary/protobuf", messageType: "acme.Paid" }),
  payload('{"approved":true}', { encoding: "json/protobuf", messageType: "acme.Paid" }),
];
const BROKEN_JSON = ['{"approved":tr', "", '{"event":"go",}'].map(json);
const NONSENSE = ["null", "42", '{"approved":"yes"}', '{"event":["\\ud83d"]}', '[{"type":"result"}]'].map(json);

/** Returns a function that sends a signal of each bad sort to some open workflows: roots, children, ledgers, limiters. */
export function badSignals(temporal, { deck, between }) {
  const [name, ...sorts] = [NAMES, PROTOBUF, BROKEN_JSON, NONSENSE].map(deck);
  return async () => {
    const open = [];
    for await (const { workflowId } of temporal.workflow.list({ query: "ExecutionStatus = 'Running'" })) {
      open.push(workflowId);
    }
    for (let reached = 0; reached < 5 && open.length > 0; ) {
      const [workflowId] = open.splice(between(0, open.length - 1), 1);
      try {
        for (const sort of sorts) {
          const signal = { workflowExecution: { workflowId }, signalName: name(), input: { payloads: [sort()] } };
          await temporal.workflowService.signalWorkflowExecution({ namespace: "default", ...signal });
        }
        reached++;
      } catch {
        // It has ended since it was listed, or is about to.
      }
    }
  };
}
