// The same workloads on Perdure, hand-written Temporal, DBOS and LangGraph, interleaved.
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { createJiti } from "jiti";
import { startEngine } from "./engine-process.mjs";
import { figure, median, table, times } from "./report.mjs";

const workloads = [
  { name: "One-step run", shape: "sequence", size: 1, repeats: 41, per: 1, unit: "a run" },
  { name: "Chain of 50", shape: "sequence", size: 50, repeats: 7, per: 50, unit: "a step" },
  { name: "Map of 1,000", shape: "fanOut", size: 1_000, repeats: 3, per: 1_000, unit: "an item" },
  { name: "100 concurrent five-step runs", shape: "sequence", size: 5, runs: 100, repeats: 3, per: 100, unit: "a run" },
];

/** Returns each engine's median time. The engines take turns, so that noise affects them equally. */
async function medianTimes(engines, { shape, size, runs, repeats, per }) {
  const samples = engines.map(() => []);
  for (let repeat = 0; repeat < repeats; repeat++) {
    for (const [index, [engine, dispatch]] of engines.entries()) {
      samples[index].push((await engine.time({ shape, size, runs, dispatch })).ms / per);
    }
  }
  return samples.map(median);
}

async function withEngines(names, settings, use) {
  const engines = [];
  try {
    for (const name of names) engines.push(await startEngine(name, settings));
    for (const engine of engines) await engine.time({ shape: "sequence", size: 5, runs: 40 });
    return await use(engines);
  } finally {
    await Promise.all(engines.map((engine) => engine.stop()));
  }
}

export function againstTemporal(settings) {
  return withEngines(["perdure", "temporal"], settings, async ([perdure, temporal]) => {
    const row = table("Workload", "Activities", "Perdure, ms", "Hand-written, ms", "Ratio");
    for (const dispatch of ["activity", "local"]) {
      for (const workload of workloads) {
        const [ours, theirs] = await medianTimes(
          [
            [perdure, dispatch],
            [temporal, dispatch],
          ],
          workload,
        );
        row(
          `${workload.name}, ${workload.unit}`,
          dispatch === "local" ? "local" : "regular",
          figure(ours),
          figure(theirs),
          times(ours / theirs),
        );
      }
    }
  });
}

export async function againstPeers(settings) {
  const cwd = fileURLToPath(new URL(".", import.meta.url));
  if (!existsSync(`${cwd}node_modules`))
    execFileSync("npm", ["ci", "--ignore-scripts"], { cwd, stdio: ["ignore", 2, 2] });
  const jiti = createJiti(import.meta.url);
  const { programs } = await jiti.import("../test/support/programs.ts");
  const { startPostgres } = await jiti.import("../test/support/postgres.ts");
  const postgres = await startPostgres(await programs.postgres.find());
  try {
    await withEngines(
      ["perdure", "temporal", "dbos", "langgraph"],
      { ...settings, postgres: postgres.url },
      async ([perdure, temporal, dbos, langgraph]) => {
        const row = table(
          "Workload",
          "Perdure's dispatch",
          "Perdure, ms",
          "Hand-written, local",
          "DBOS",
          "LangGraph",
          "Perdure ÷ fastest",
        );
        const large = {
          name: "Map of 10,000",
          shape: "fanOut",
          size: 10_000,
          repeats: 3,
          per: 10_000,
          unit: "an item",
        };
        for (const workload of [...workloads, large]) {
          const dispatch = workload.shape === "fanOut" ? "batch" : "local";
          const [ours, ...theirs] = await medianTimes(
            [[perdure, dispatch], [temporal, "local"], [dbos], [langgraph]],
            workload,
          );
          row(
            `${workload.name}, ${workload.unit}`,
            dispatch,
            ...[ours, ...theirs].map(figure),
            times(ours / Math.min(...theirs)),
          );
        }
      },
    );
  } finally {
    await postgres.stop();
  }
}
