import { readFileSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { compile, type Diagnostic } from "../support/compile.js";
import { longWorkflow } from "./long-workflow.js";

const read = (name: string) => readFileSync(new URL(name, import.meta.url), "utf8");

const marker = "// @ts-expect-error ";
const mistakes = read("mistakes.test-d.ts");
const expected = mistakes
  .split("\n")
  .flatMap((text, index) => (text.trim().startsWith(marker) ? { line: index + 2, text: text.split(marker)[1]! } : []));

let diagnostics: Diagnostic[];
const errorsIn = (file: string) => diagnostics.filter((diagnostic) => diagnostic.file === file);

beforeAll(() => {
  diagnostics = compile(
    {
      "fixtures.ts": read("fixtures.ts"),
      "kinds.ts": read("kinds.test-d.ts"),
      "mistakes.ts": mistakes.replaceAll(marker, "// "),
      "long.ts": longWorkflow(100),
    },
    { noUncheckedIndexedAccess: true },
  );
}, 120_000);

test("every kind's bindings and output are inferred", () => {
  expect([...errorsIn("fixtures.ts"), ...errorsIn("kinds.ts")]).toEqual([]);
});

test("each mistake is a compile error that says what is wrong", () => {
  expect(expected.length).toBeGreaterThan(30);
  expect(errorsIn("mistakes.ts").map(({ line, message }) => ({ line, message }))).toEqual(
    expected.map(({ line, text }) => ({ line, message: expect.stringContaining(text) })),
  );
});

test("a workflow of 100 steps keeps its types to the end", () => {
  expect(errorsIn("long.ts")).toEqual([]);
});

test("a project that emits declarations can export a builder of any kind", () => {
  const exported = read("kinds.test-d.ts").replace(/^(?=start$)/gm, (_, at) => `export const w${at} = `);
  const files = { "fixtures.ts": read("fixtures.ts"), "kinds.ts": exported.replace(/^const /gm, "export const ") };
  expect(compile(files, { noEmit: false, declaration: true, outDir: "out" })).toEqual([]);
}, 120_000);
