// A worker process for tests. Its one argument is `createWorker`'s options, as JSON.
import { createWorker } from "perdure/worker";

process.on("disconnect", () => process.exit(1));
const worker = await createWorker(JSON.parse(process.argv[2]));
const running = worker.run();
process.send("ready");
await running;
process.exit(0);
