// A worker process that dies with its parent. Its one argument is `createWorker`'s options, as JSON.
import { createWorker } from "perdure/worker";

process.on("disconnect", () => process.exit(1));
const running = (await createWorker(JSON.parse(process.argv[2]))).run();
process.send("ready");
await running;
