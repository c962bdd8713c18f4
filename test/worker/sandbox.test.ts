// @module-tag temporal
import { readFileSync } from "node:fs";
import { createWorker } from "perdure/worker";
import { beforeAll, expect, test } from "vitest";
import { call, imports, project, toolAndDriver, transform } from "./projects.js";

const misuses = {
  "fs.readFileSync": '() => readFileSync("x")',
  "fs.statSync": '() => fs.statSync("x")',
  "os.cpus": "() => os.cpus()",
  "fs/promises.readFile": '() => readFile("x")',
  fetch: '() => fetch("/")',
  "process.env": "() => (process.env.DEBUG ? 1 : 2)",
  "process.env.HOME": '() => "in " + home',
  runWorkflow: "() => runWorkflow({})",
  "the driver file's export password": '() => "it is " + password',
};

const app = project({
  "tsconfig.json": '{ /* with a comment */ "compilerOptions": { "paths": { "@/*": ["./lib/*"] } } }',
  "lib/rate.ts": "export enum Rate { Low = 7 }",
  "lib/table.json": '{ "a": 1 }',
  "db.driver.ts": `${imports}import { hostname } from "node:os";
    export const password = await Promise.resolve("hunter2-" + hostname().length);
    export const find = defineTool({ id: "find", inputSchema: z.object({ name: z.string() }), outputSchema: z.any() });
    ${toolAndDriver("lookup", "({ input }) => [input, password.slice(0, 6)]", "timeoutMs: 5000")}`,
  "#1 flows.ts": `${imports}
    import fs, { readFileSync } from "node:fs";
    import * as os from "os";
    import { readFile } from "node:fs/promises";
    import { runWorkflow } from "perdure";
    import { Rate } from "@/rate";
    import table from "./lib/table.json";
    import { find, lookup, lookupDriver, password } from "./db.driver.js";
    const home = process.env.HOME;
    let runs = 0;
    ${toolAndDriver("read", 'async ({ input }) => (await import("node:path")).basename(input) + readFileSync(input, "utf8").length')}
    export default { id: "constructor", inputSchema: z.string(), steps: [${call("read")}] };
    export const split = { id: "split", steps: [${call("lookup")}] };
    export const cards = ${transform("cards", "() => ({ lookup: { ...lookup, inputSchema: undefined }, lookupDriver })")};
    export const offered = ${transform("offered", '() => find.inputSchema["~standard"].jsonSchema.input()')};
    export const aliased = ${transform("aliased", "() => Rate.Low + table.a")};
    export const parsed = ${transform("parsed", "() => z.object({ a: z.array(z.string()) }).safeParse({ a: [1] }).error.issues[0].message")};
    export const counter = ${transform("counter", "() => ++runs")};
    ${Object.entries(misuses)
      .map(([id, compute], i) => `export const m${i} = ${transform(`misuse-${i}`, compute)}; // ${id}`)
      .join("\n")}`,
  "plain.mjs": `import * as fs from "fs";\nconst { statSync } = fs;\nexport default ${transform("plain", '() => statSync("x")')};`,
  "interceptor.ts": `export const interceptors = () => ({ inbound: [{
    execute: async (input, next) => ({ ...(await next(input)), intercepted: true }) }] });`,
});

const activityTypes = [];
beforeAll(async () => {
  const execute = (type) => (input, next) => activityTypes.push(type) && next(input);
  const worker = await createWorker({
    ...app.options,
    interceptors: {
      workflowModules: [app.path("interceptor.ts")],
      activity: [({ info }) => ({ inbound: { execute: execute(info.activityType) } })],
    },
  });
  const running = worker.run();
  return () => Promise.all([worker.shutdown(), running]);
});

const failureOf = (type) => app.run(type).catch((error) => error.cause.message);

test("one file holds a workflow, its tool and a driver that uses Node", async () => {
  const file = app.path("lib/table.json");
  expect(await app.run("constructor", file)).toBe(`table.json${readFileSync(file, "utf8").length}`);
});

test("a driver file runs in Node, and the sandbox sees only its cards", async () => {
  expect(await app.run("split", 3)).toEqual([3, "hunter"]);
  expect(await app.run("cards")).toEqual({
    lookup: {
      id: "lookup",
      description: "",
      timeoutMs: 5000,
      idempotent: false,
      inputSchema: { $perdure: "undefined" },
    },
    lookupDriver: { id: "lookup-driver", kind: "builtin", implements: [{ tool: "lookup" }] },
  });
});

test("a tool from a driver file still describes its input, for an agent to offer", async () => {
  expect(await app.run("offered")).toMatchObject({ properties: { name: { type: "string" } }, required: ["name"] });
});

test("tsconfig's aliases and JSON files resolve", async () => {
  expect(await app.run("aliased")).toBe(8);
});

test("zod, which runs share, works in a selector", async () => {
  expect(await app.run("parsed")).toMatch(/expected string, received number/);
});

test("runs share none of the user's module state", async () => {
  expect([await app.run("counter"), await app.run("counter")]).toEqual([1, 1]);
});

test.each(Object.keys(misuses).map((name, i) => [name, i]))(
  "a selector that uses %s fails its run, naming the step",
  async (name, i) => {
    const message = await failureOf(`misuse-${i}`);
    expect(message).toContain(`${name} cannot be used in a selector`);
    expect(message).toMatch(/step 'only'.*belongs in a tool/);
  },
);

test("a .mjs file may take a built-in's namespace apart", async () => {
  expect(await failureOf("plain")).toMatch(/fs\.statSync.*belongs in a tool/);
});

test("Temporal's interceptors apply on both sides", async () => {
  expect((await (await app.start("split")).result()).intercepted).toBe(true);
  expect(activityTypes).toContain("lookup");
});
