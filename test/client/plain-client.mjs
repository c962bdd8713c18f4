// Drives a run as a team that has never installed Perdure would.
import { Client, Connection } from "@temporalio/client";

const connection = await Connection.connect({ address: process.env.TEMPORAL_ADDRESS });
const client = new Client({ connection });
const start = () =>
  client.workflow.start("release", {
    taskQueue: process.env.PERDURE_TASK_QUEUE,
    workflowId: process.argv[2],
    args: [{}, { maxTotalCostUsd: 5 }],
    workflowIdConflictPolicy: "USE_EXISTING",
    workflowIdReusePolicy: "REJECT_DUPLICATE",
  });

await start();
const run = await start();
let parked = await run.query("result");
while (parked.status === "running") parked = await run.query("result");
await run.signal("approve", { approved: true, who: "legal" });
const final = await run.result();
const again = await start().catch((error) => error.name);

console.log(JSON.stringify({ parked, final, again }));
await connection.close();
