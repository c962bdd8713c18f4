import { runInNewContext } from "node:vm";
import { transformSync } from "@swc/core";
import { expect, test } from "vitest";
import { withEnumMetadata } from "../../dist/internals/swc-output.js";

const jsc = {
  target: "es2022",
  parser: { syntax: "typescript", decorators: true },
  transform: { legacyDecorator: true, decoratorMetadata: true },
} as const;

test.each([
  [{ 0: "A", A: 0 }, "Number"],
  [{ A: "A", B: "b" }, "String"],
  [{ 0: "A", A: 0, B: "b" }, "Object"],
  [Date, "Date"],
])("the metadata of an imported type that is %j names %s", (Imported, name) => {
  const { code } = transformSync("class A { @d a!: Imported }", { jsc });
  const types = [];
  runInNewContext(withEnumMetadata(code), {
    Imported,
    d() {},
    Reflect: { metadata: (_, type) => void types.push(type.name) },
  });
  expect(types).toEqual([name]);
});
