// @module-tag temporal
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { loadWorkflow } from "perdure/testing";
import { createWorker } from "perdure/worker";
import { describe, expect, test } from "vitest";
import { inProcessHost, temporalHost, temporalRun } from "../support/hosts.js";
import { project } from "../worker/projects.js";

// A comment marks each line that an error should name. Types and broken-up expressions move lines when they are compiled.
const files = {
  "node_modules/deep/index.js": `exports.descend = function descend(n) {
    if (n === 0) throw new Error("boom");
    return descend(n - 1) + 1;
  };`,
  "lib/prix (é) #1.ts": `interface Order {
    lines?: { price: number }[];
  }

  export function evaluate(order: Order): number {
    return [order]
      .map((each) => each)
      .map((each) => each.lines!.length) // file
      .length;
  }`,
  "lib/plain.mjs": `export function fail() {

    throw new Error("boom"); // javascript
  }`,
  "flows.ts": `import { RunError } from "perdure";
  import { readFileSync } from "node:fs";
  import { descend } from "deep";
  import { z } from "zod";
  import { evaluate } from "./lib/prix (é) #1.js";
  import { fail } from "./lib/plain.mjs";
  type Unused = {
    a: 1;
  };
  const cases: Record<string, () => unknown> = {
    selector() {
      throw new Error("boom"); // selector
    },
    async awaited() {
      await null;
      throw new Error("boom"); // awaited
    },
    file: () => evaluate({}),
    javascript: () => fail(),
    library: () => descend(40), // library
    zod: () => z.string().parse(1), // zod
    json: () => JSON.parse("{"), // json
    url: () => new URL("no url"), // url
    node: () => readFileSync("/no/such/file"), // node
    quoting() {
      throw new Error("boom\\n    at other (other.ts:1:1)"); // quoting
    },
    coded() {
      throw new RunError("sold_out", "boom"); // coded
    },
    text() {
      throw "boom";
    },
    unstorable: () => () => 1,
  };
  export const selector = { id: "selector", steps: [{ kind: "transform", id: "s", compute: (b) => cases[b.input]() }] };
  export const body = { id: "body", steps: [{ kind: "map", id: "each", over: () => [1, 2, 3], shardSize: 1, body(item) {
    if (item === 3) throw new Error("boom"); // body
    return { kind: "transform", id: "s", compute: () => item };
  } }] };`,
};

function marked(name: string): string {
  const lines = Object.entries(files).flatMap(([file, text]) =>
    text.split("\n").flatMap((line, index) => (line.endsWith(`// ${name}`) ? `${file}:${index + 1}` : [])),
  );
  expect(lines).toHaveLength(1);
  return lines[0];
}

const app = project(files);
const paths = [app.path("flows.ts")];
const temporal = temporalHost(paths);

describe.each([
  { host: "on Temporal", folder: "", run: temporal.run },
  {
    host: "in process",
    folder: app.folder,
    run: async (id, input?) => inProcessHost().run(await loadWorkflow(id, paths), input),
  },
])("$host", ({ folder, run }) => {
  test.each([
    ["a selector's own throw", "selector"],
    ["a throw after an await", "awaited"],
    ["a throw in another of the user's files", "file"],
    ["a throw in a JavaScript file", "javascript"],
    ["a throw deep inside a package", "library"],
    ["a failed zod parse", "zod"],
    ["an error of a built-in function", "json"],
    ["an error of one of Node's globals", "url"],
    ["a call to one of Node's modules", "node"],
    ["an error that quotes another stack", "quoting"],
  ])("%s names the user's file and line", async (_, name) => {
    const { error } = await run("selector", name);
    expect(error.code).toBe("step_failed");
    expect(error.data).toEqual({ step: "s", selector: "compute", location: join(folder, marked(name)) });
  });

  test("a body that throws in a shard names its line, and keeps its message", async () => {
    expect((await run("body")).error).toEqual({
      code: "step_failed",
      message: "step 'each[2]': step_failed — boom",
      data: { step: "each[2]", selector: "body", location: join(folder, marked("body")) },
    });
  });

  test("a RunError keeps its code, and gains the line", async () => {
    expect((await run("selector", "coded")).error).toEqual({
      code: "sold_out",
      message: "step 's': sold_out — boom",
      data: { step: "s", location: join(folder, marked("coded")) },
    });
  });

  test.each([
    ["a thrown string", "text", "step_failed"],
    ["a result that cannot be stored", "unstorable", "output_invalid"],
  ])("%s names no line rather than a wrong one", async (_, name, code) => {
    const { error } = await run("selector", name);
    expect(error.code).toBe(code);
    expect(error.data).not.toHaveProperty("location");
  });
});

test("a run in process leaves the process's stack limit as it was", async () => {
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = 7;
  await inProcessHost().run(await loadWorkflow("selector", paths), "selector");
  const after = Error.stackTraceLimit;
  Error.stackTraceLimit = limit;
  expect(after).toBe(7);
});

test("a build names the line with no sources beside it, again on replay, and holds no path of this machine", async () => {
  const built = project(files);
  expect((await built.perdure("build", "flows.ts", "--out", "out")).code).toBe(0);
  for (const source of ["flows.ts", "lib"]) rmSync(built.path(source), { recursive: true });
  const bundle = readFileSync(built.path("out/workflows.bundle"), "utf8");
  expect(bundle).not.toContain(built.folder);

  // With no cache, the worker answers a query by replaying the run.
  const worker = await createWorker({ ...built.options, paths: [built.path("out")], maxCachedWorkflows: 0 });
  await worker.runUntil(async () => {
    const run = temporalRun(await built.start("selector", "file"));
    const { error } = await run.result();
    expect(error.data.location).toBe(marked("file"));
    expect((await run.status()).error).toEqual(error);
  });
});

test("perdure run prints the file and line under the message", async () => {
  const { stderr } = await project(files).perdure("run", "flows.ts", "-w", "body");
  expect(stderr).toMatch(new RegExp(`step_failed — boom\\n\\s*at ${marked("body")}\\n`));
});
