// The overhead of a model call, against a scripted endpoint that answers at once. Each figure is a ratio to a
// baseline from the same run: a tool step whose driver sends one request to that endpoint.
import { fileURLToPath } from "node:url";
import { scriptedModel, startTestServer } from "../dist/testing/index.js";
import { median } from "./report.mjs";

const cases = [
  ["tool step that calls the endpoint", "bench-tool", {}],
  ["agent step, uncapped", "bench-agent", {}],
  ["agent step, capped", "bench-agent", { maxTotalCostUsd: 1_000 }],
];

/** Returns a row for each case: the median time of one of `calls` steps in a row. */
export async function benchAgents({ calls = 30, rounds = 5 } = {}) {
  const model = await scriptedModel(() => "Yes.");
  Object.assign(process.env, model.env);
  const paths = [fileURLToPath(new URL("./agent-workflows.mjs", import.meta.url))];
  const { client, stop } = await startTestServer({ paths });
  try {
    const times = cases.map(() => []);
    // The cases take turns, so that noise affects them equally. The first round only warms up.
    for (let round = 0; round <= rounds; round++) {
      for (const [index, [name, workflow, options]] of cases.entries()) {
        const began = performance.now();
        const { status, error } = await client.result((await client.start(workflow, calls, options)).runId);
        if (status !== "succeeded") throw new Error(`${name}: ${error.message}`);
        if (round > 0) times[index].push((performance.now() - began) / calls);
      }
    }
    return cases.map(([name], index) => ({
      name,
      ms: median(times[index]),
      ratio: median(times[index]) / median(times[0]),
    }));
  } finally {
    await stop();
    await model.close();
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  for (const { name, ms, ratio } of await benchAgents()) {
    console.log(`${name.padEnd(36)}${ms.toFixed(1).padStart(8)} ms${ratio.toFixed(2).padStart(8)}×`);
  }
}
