// Measures whether a task costs more in a larger graph: the time for one task of 1,000, as a ratio to that for one of 100 in
// the same run. Each task is an activity.
import { fileURLToPath } from "node:url";
import { startTestServer } from "../dist/testing/index.js";
import { median } from "./report.mjs";

const SIZES = [100, 1_000];
const ROUNDS = Number(process.argv[2] ?? 3);

const task = (index, fields) => ({ id: `t${index}`, kind: "tool", tool: "increment", input: index, ...fields });

const shapes = {
  wide: (index) => task(index),
  chain: (index) => task(index, index > 0 && { input: `$steps.t${index - 1}`, dependsOn: [`t${index - 1}`] }),
};

async function msPerTask(client, name, size) {
  const tasks = Array.from({ length: size }, (_, index) => shapes[name](index));
  const began = performance.now();
  const { outputs, error } = await client.result((await client.start("bench-graph", { name, tasks })).runId);
  const ms = performance.now() - began;
  const right = tasks.every(({ id }, index) => outputs.result?.tasks[id].output === index + 1);
  if (!right) throw new Error(`the ${name} graph of ${size} went wrong: ${error.message ?? "an output differs"}`);
  return ms / size;
}

const { client, stop } = await startTestServer({
  paths: [fileURLToPath(new URL("./graph-workflows.mjs", import.meta.url))],
});
try {
  console.log(`${"graph".padEnd(8)}${SIZES.map((size) => `ms a task at ${size}`.padStart(20)).join("")}   ratio`);
  for (const name of Object.keys(shapes)) {
    await msPerTask(client, name, SIZES[0]);
    // The sizes take turns, so that noise affects them equally.
    const times = SIZES.map(() => []);
    for (let round = 0; round < ROUNDS; round++) {
      for (const [index, size] of SIZES.entries()) times[index].push(await msPerTask(client, name, size));
    }
    const [small, large] = times.map(median);
    const figures = [small, large].map((ms) => ms.toFixed(1).padStart(20)).join("");
    console.log(`${name.padEnd(8)}${figures}${(large / small).toFixed(2).padStart(7)}×`);
  }
} finally {
  await stop();
}
