// The time of `perdure backtest` over 1,000 five-step runs, as a ratio to the time that running them took, and whether its
// memory grows with their number.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { createClient } from "../dist/client/index.js";
import { createWorker } from "../dist/worker/index.js";
import { figure, table, times } from "./report.mjs";

const RUNS = Number(process.env.BENCH_RUNS ?? 1_000);
const AT_ONCE = 100;
const pathOf = (name) => fileURLToPath(new URL(name, import.meta.url));
const paths = [pathOf("backtest-workflows.mjs")];

/** Has the command report the most heap that it holds on to, which is what is left after a collection. */
const WATCH_HEAP = `data:text/javascript,${encodeURIComponent(`
  let most = 0;
  const look = () => { gc(); most = Math.max(most, process.memoryUsage().heapUsed); };
  setInterval(look, 200).unref();
  process.on("exit", () => { look(); console.error("heap", most); });`)}`;

async function runAll(client) {
  const inputs = Array(RUNS).keys();
  const work = async () => {
    for (const n of inputs) {
      const { outputs } = await client.result((await client.start("five-steps", n)).runId);
      assert.equal(outputs.result, n + 5);
    }
  };
  const began = performance.now();
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  return performance.now() - began;
}

export async function backtestAtSize({ address, home }) {
  const settings = { home, taskQueue: "backtest" };
  const worker = await createWorker({ ...settings, paths, config: {}, connection: { address } });
  const client = createClient({ ...settings, address });
  const ranMs = await worker.runUntil(() => runAll(client));
  // Temporal's index can be a moment behind.
  while ((await client.list({ status: "succeeded", limit: 1_000 })).runs.length < Math.min(RUNS, 1_000));
  await client.close();

  const env = { ...process.env, TEMPORAL_ADDRESS: address, PERDURE_HOME: home, PERDURE_TASK_QUEUE: settings.taskQueue };
  async function backtest(count, nodeFlags = []) {
    const args = [...nodeFlags, pathOf("../dist/cli/main.js"), "backtest", ...paths, "--last", String(count)];
    const began = performance.now();
    const { stdout, stderr } = await promisify(execFile)(process.execPath, args, { env, cwd: home });
    const shown = count.toLocaleString("en");
    assert.equal(stdout, `${shown} runs: ${shown} the same\n`);
    return { ms: performance.now() - began, stderr };
  }
  const heapOf = async (count) =>
    Number(/heap (\d+)/.exec((await backtest(count, ["--expose-gc", "--import", WATCH_HEAP])).stderr)[1]) / 2 ** 20;

  const { ms, stderr } = await backtest(RUNS);
  const [few, all] = [await heapOf(RUNS / 10), await heapOf(RUNS)];
  const row = table(`${figure(RUNS)} five-step runs`, "Figure", "Ratio");
  row(`Running them, ${AT_ONCE} at a time, s`, figure(ranMs / 1_000), "");
  row("`perdure backtest`, with its start, s", figure(ms / 1_000), times(ms / ranMs));
  row("Its lines of progress", stderr.match(/^[\d,]+ of [\d,]+$/gm)?.length ?? 0, "");
  row("Its heap for a tenth of the runs, MiB", figure(few), "");
  row("Its heap for all of them, MiB", figure(all), times(all / few));
}
