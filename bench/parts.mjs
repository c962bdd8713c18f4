// Where Perdure's time goes: the hand-written workflows take on, one at a time, each thing that Perdure asks of Temporal.
import { startEngine } from "./engine-process.mjs";
import { figure, median, table, times } from "./report.mjs";

const workloads = [
  { name: "One-step run", shape: "sequence", size: 1, repeats: 301 },
  { name: "Map of 1,000", shape: "fanOut", size: 1_000, repeats: 7 },
];

const parts = {
  heartbeats: "a heartbeat timeout on each activity",
  summaries: "a summary on each activity and child",
  attributes: "search attributes, which a root writes twice",
};

export async function costOfParts(settings) {
  const perdure = await startEngine("perdure", settings);
  const plain = await startEngine("temporal", settings);
  const pinned = await startEngine("temporal", { ...settings, pinned: true });
  const variants = [
    { name: "Hand-written", engine: plain, parts: [] },
    ...Object.entries(parts).map(([part, what]) => ({ name: `With ${what}`, engine: plain, parts: [part] })),
    { name: "Pinned to a version", engine: pinned, parts: [] },
    { name: "With all four", engine: pinned, parts: Object.keys(parts) },
    { name: "Perdure", engine: perdure },
  ];
  try {
    for (const { engine, parts } of variants) await engine.time({ shape: "sequence", size: 5, runs: 40, parts });
    for (const { name, shape, size, repeats } of workloads) {
      const samples = variants.map(() => []);
      for (let repeat = 0; repeat < repeats; repeat++) {
        // A run leaves the server some work, so each variant follows each other in turn. Their number is a prime.
        for (const offset of variants.keys()) {
          const index = (offset * (1 + (repeat % (variants.length - 1)))) % variants.length;
          const { engine, parts } = variants[index];
          samples[index].push((await engine.time({ shape, size, parts })).ms);
        }
      }
      const row = table(name, "ms", "Ratio");
      const medians = samples.map(median);
      for (const [index, ms] of medians.entries()) row(variants[index].name, figure(ms), times(ms / medians[0]));
    }
  } finally {
    await Promise.all([perdure, plain, pinned].map((engine) => engine.stop()));
  }
}
