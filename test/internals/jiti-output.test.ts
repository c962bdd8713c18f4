import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { transformSync } from "@swc/core";
import { createJiti } from "jiti";
import { expect, test } from "vitest";
import { evaluateWithJiti } from "../../dist/internals/jiti-output.js";

const file = join(import.meta.dirname, "module.ts");

async function evaluate(source: string, lowered?: { code: string; map?: string }) {
  const module = { file, source, exports: {} };
  const jiti = createJiti(file, { fsCache: false });
  const syntaxError = await evaluateWithJiti(jiti, module, async (specifier) => ({ specifier }), lowered);
  return { syntaxError, exports: module.exports };
}

test("jiti's output imports through the function that it is given, and finds the other names that it needs", async () => {
  const { syntaxError, exports } = await evaluate(`import { specifier } from "static";
    export const imported: string[] = [specifier, (await import("dynamic")).specifier];
    export const resolved = import.meta.resolve("./jiti-output.test.ts");
    export const separator = require("node:path").posix.sep;`);
  expect(syntaxError).toBeUndefined();
  expect(exports).toEqual({
    imported: ["static", "dynamic"],
    resolved: pathToFileURL(import.meta.filename).href,
    separator: "/",
  });
});

test("code that another compiler has moved runs on the lines of its source", async () => {
  const source = "type A = 1;\n\n\n\nexport const { stack } = new Error();";
  const lowered = transformSync(source, {
    sourceMaps: true,
    jsc: { target: "es2022", parser: { syntax: "typescript" } },
  });
  expect((await evaluate(source, lowered)).exports).toEqual({ stack: expect.stringContaining("module.ts:5:") });
});

test("a syntax error comes back with its line and column", async () => {
  const { syntaxError } = await evaluate("const a = 1;\nconst = 2;");
  expect(syntaxError).toMatchObject({ line: 2, column: 6, message: expect.stringContaining("Unexpected token") });
});
