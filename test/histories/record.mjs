// Records the corpus, and the bundle that ran it, in a folder named for the package's version. Build first:
//   node scripts/build.mjs && node test/histories/record.mjs
// The folder of a version that has been released is never recorded again.
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { Client, Connection } from "@temporalio/client";
import { createClient } from "perdure/client";
import { createWorker } from "perdure/worker";
import { scriptedModel } from "perdure/testing";
import { sha256 } from "../../dist/storage/content.js";
import { recordHistories } from "../../dist/testing/record-histories.js";
import { startDevServer } from "../../dist/worker/embedded/index.js";
import { prepare } from "../../dist/worker/prepare.js";
import { perdureVersion } from "../../dist/worker/version.js";

const here = fileURLToPath(new URL(".", import.meta.url));
const folder = join(here, perdureVersion);
const home = mkdtempSync(join(tmpdir(), "perdure-corpus-"));
const options = { paths: [join(here, "workflows.mjs")], home, config: {}, taskQueue: "corpus", identity: "corpus" };

const model = await scriptedModel(({ messages }) =>
  messages.at(-1).role === "user" ? { toolCalls: [{ name: "keyed", input: { input: "acme" } }] } : "Done.",
);
Object.assign(process.env, model.env);
const server = await startDevServer();
try {
  const connection = await Connection.connect({ address: server.address });
  const client = new Client({ connection, identity: "corpus" });
  const start = (type, workflowId = type) =>
    client.workflow.start(type, { taskQueue: "corpus", workflowId, args: [{}] });
  async function parked(workflowId) {
    const run = await start("gates", workflowId);
    while ((await run.query("result")).status !== "approval_required") await sleep(50);
    return run;
  }

  const worker = await createWorker({ ...options, connection: { address: server.address } });
  const runs = await worker.runUntil(async () => {
    const [approved, cancelled] = [await parked("approved"), await parked("cancelled")];
    await approved.signal("resume", { event: "paid", payload: 12 });
    await approved.signal("approve", { approved: true });
    await cancelled.cancel();
    // The event is held through the checkpoint, and the input is stored with it.
    const continued = await client.workflow.signalWithStart("continued", {
      ...{ taskQueue: "corpus", workflowId: "continued", args: ["x".repeat(40_000)] },
      ...{ signal: "resume", signalArgs: [{ event: "paid", id: "first" }] },
    });
    const all = [approved, cancelled, await start("calls"), await start("undone"), continued, await start("tenant")];
    const ends = (await Promise.allSettled(all.map((run) => run.result()))).map(({ status }) => status).join();
    if (ends !== "fulfilled,rejected,fulfilled,rejected,rejected,fulfilled") throw new Error(`the runs ended as ${ends}`);
    const thread = `perdure.semaphore/${sha256('thread "chat"')}`;
    return [...all, { workflowId: thread }, await parked("upgraded")];
  });

  // The same workflows, as another version.
  const extra = join(home, "extra.mjs");
  writeFileSync(extra, 'export default { id: "extra", steps: [{ kind: "transform", id: "one", compute: () => 1 }] };');
  const later = await createWorker({ ...options, paths: [...options.paths, extra], connection: { address: server.address } });
  const perdure = createClient({ address: server.address, home, taskQueue: "corpus" });
  await later.runUntil(async () => {
    const upgraded = runs.at(-1);
    await (await start("extra")).result();
    await upgraded.signal("resume", { event: "paid" });
    await upgraded.query("result");
    await perdure.upgrade(upgraded.workflowId);
    await upgraded.signal("approve", { approved: true });
    await upgraded.result();
  });
  await perdure.close();

  const { program, storage } = await prepare(options);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder);
  writeFileSync(join(folder, "bundle.gz"), gzipSync(program.bundle));
  for (const { workflowId } of runs)
    await recordHistories({ connection, namespace: "default", storage }, workflowId, folder);
  // Nobody reads them, and on one line they are a third of the size. A stack or an identity would name this machine.
  for (const name of readdirSync(folder).filter((each) => each.endsWith(".json"))) {
    const history = JSON.parse(readFileSync(join(folder, name), "utf8"), (key, value) =>
      key === "stackTrace" ? "" : key === "identity" ? "corpus" : value,
    );
    writeFileSync(join(folder, name), `${JSON.stringify(history)}\n`);
  }
  await connection.close();
  console.log(`Recorded ${folder}`);
} finally {
  await server.stop();
  await model.close();
  rmSync(home, { recursive: true, force: true });
}
