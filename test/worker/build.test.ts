// @module-tag temporal
import { appendFileSync, cpSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { createWorker } from "perdure/worker";
import { beforeAll, expect, test } from "vitest";
import { call, imports, project, toolAndDriver } from "./projects.js";

const shout = {
  "node_modules/shout/package.json": '{ "type": "module", "exports": "./index.js" }',
  "node_modules/shout/index.js": "export default (text) => text.toUpperCase();",
};

const sources = project({
  ...shout,
  "tsconfig.json": '{ "compilerOptions": { "paths": { "@/*": ["./src/*"] } } }',
  "perdure.config.ts": `import { defineConfig } from "perdure/worker";
    export default defineConfig({ storage: { dir: process.env.BUILD_TEST_STORAGE ?? "unset" } });`,
  "src/late.ts": 'export const mark: string = "!";',
  "src/say.driver.ts": `${imports}import shout from "shout";
    ${toolAndDriver("say", 'async ({ input }) => shout(input) + (await import("@/late")).mark')}`,
  "src/flow.ts": `${imports}import { say, sayDriver } from "@/say.driver";
    ${toolAndDriver("hidden", '({ input }) => input + "?"').replaceAll("export ", "")}
    export default { id: "flow", steps: [${call("say")},
      { kind: "map", id: "each", over: (b) => [b.steps.say], body: (item) => (${call("hidden", "() => item")}) }] };`,
});

const production = project(shout);
const options = { ...production.options, paths: [production.path("app")] };
let summary = {};

beforeAll(async () => {
  const { stdout, stderr } = await sources.perdure("build", "src/flow.ts", "--json");
  expect(stderr).toBe("");
  summary = JSON.parse(stdout);
  cpSync(sources.path("dist/perdure"), production.path("app"), { recursive: true });
  rmSync(sources.path("src"), { recursive: true });
});

test("a build says what it holds and what it needs installed", () => {
  expect(summary).toMatchObject({
    workflows: ["flow"],
    drivers: ["say-driver", "hidden-driver"],
    packages: ["perdure", "shout", "zod"],
  });
  expect(readFileSync(production.path("app/drivers.mjs"), "utf8")).not.toContain(sources.folder);
});

test("a worker serves a build with no sources, and reads its config where it runs", async () => {
  process.env.BUILD_TEST_STORAGE = production.path("kept");
  const worker = await createWorker(options);
  expect(worker.version.buildId).toBe(summary.version);
  expect(await worker.runUntil(production.run("flow", "hi"))).toEqual(["HI!?"]);
  expect(readdirSync(production.path("kept"))).toContain("bundles");
});

test("a build is not written over other files", async () => {
  const { code, stderr } = await production.perdure("build", ".", "--out", "node_modules");
  expect([code, stderr]).toEqual([2, expect.stringContaining("holds something other than a build")]);
});

test("a build that was altered is refused", async () => {
  appendFileSync(production.path("app/workflows.bundle"), " ");
  await expect(createWorker(options)).rejects.toThrow(/workflows\.bundle has changed.*perdure build/);
});
