// @module-tag temporal
import { join } from "node:path";
import { bundleWorkflowCode, DefaultLogger } from "@temporalio/worker";
import { expect, onTestFinished, test, vi } from "vitest";
import { tryInSandbox } from "../../dist/internals/temporal-sandbox.js";
import { reachNode } from "../../dist/internals/temporal-sandbox-node.js";
import { outputOf, temporalHost } from "../support/hosts.js";
import { project, transform } from "../worker/projects.js";

const listGlobals = `Object.getOwnPropertyNames(globalThis)
  .filter((name) => !name.startsWith("__") && globalThis[name] !== undefined).sort().join(" ")`;

const app = project({
  "flow.ts": `export default ${transform("globals", `() => ${listGlobals}`)};`,
  "globals.cjs": `throw new Error(${listGlobals});`,
  "outer.cjs": 'require("./fine.cjs"); require("./inner.cjs");',
  "inner.cjs": 'throw new Error("boom");',
  "fine.cjs": "const loaded = [Date.now(), Math.random()]; exports.default = () => loaded;",
});
const temporal = temporalHost(app.path("flow.ts"));

async function tryFile(name: string): Promise<any> {
  const { code } = await bundleWorkflowCode({
    workflowsPath: app.path(name),
    logger: new DefaultLogger("ERROR"),
    webpackConfigHook: (config) => ({
      ...config,
      devtool: false,
      resolve: {
        ...config.resolve,
        modules: [...config.resolve.modules, join(import.meta.dirname, "../../node_modules")],
      },
      output: { ...config.output, strictModuleErrorHandling: true },
    }),
  });
  return tryInSandbox(`${reachNode}\n${code}`);
}

test("a bundle of Temporal's loads, and may read the time and a random number as it does", async () => {
  expect(await tryFile("fine.cjs")).toBeUndefined();
});

test("a Node that is too old for the sandbox is named", () => {
  onTestFinished(() => void vi.unstubAllGlobals());
  vi.stubGlobal("process", { version: "v20.9.0" });
  expect(String(tryInSandbox(reachNode)?.error)).toContain("Node 20.16, 22.3 or later, and this is v20.9.0");
});

test("a module that throws is found, after the modules that import it", async () => {
  const { error, moduleIds } = await tryFile("outer.cjs");
  expect(error.message).toBe("boom");
  expect(moduleIds).toEqual([expect.stringMatching(/outer\.cjs$/), expect.stringMatching(/inner\.cjs$/)]);
});

test("the imitation has the same globals as Temporal's sandbox", async () => {
  expect((await tryFile("globals.cjs")).error.message).toBe(outputOf(await temporal.run("globals")));
});
