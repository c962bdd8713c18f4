// Each engine runs in a process of its own, which times a workload when it is asked to, and checks every result.
import { fork } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";

const file = fileURLToPath(import.meta.url);

export async function startEngine(name, settings) {
  const child = fork(file, [name, JSON.stringify(settings)], {
    env: { ...process.env, LANGSMITH_TRACING: "false", NODE_NO_WARNINGS: "1", PERDURE_LOG_LEVEL: "error" },
  });
  const exited = once(child, "exit");
  const reply = async () =>
    (await Promise.race([once(child, "message"), exited.then(() => Promise.reject(new Error(`${name} exited`)))]))[0];
  await reply();
  return {
    /** Runs a workload, and returns its `ms`, with the `peakBytes` and `cpuMs` of the process so far. */
    time(workload = {}) {
      child.send(workload);
      return reply();
    },
    async stop() {
      child.kill("SIGKILL");
      await exited;
    },
  };
}

if (process.argv[1] === file) {
  process.on("disconnect", () => process.exit());
  const run = await (await import(`./engines/${process.argv[2]}.mjs`)).default(JSON.parse(process.argv[3]));
  process.on("message", async ({ shape, size, dispatch = "activity", parts, runs = shape ? 1 : 0 }) => {
    const start = performance.now();
    const results = await Promise.all(Array.from({ length: runs }, () => run(shape, size, dispatch, parts)));
    const ms = performance.now() - start;
    if (results.some((result) => result !== size)) throw new Error(`${shape} of ${size} gave ${results}`);
    const { maxRSS, userCPUTime, systemCPUTime } = process.resourceUsage();
    process.send({ ms, peakBytes: maxRSS * 1024, cpuMs: (userCPUTime + systemCPUTime) / 1_000 });
  });
  process.send("ready");
}
