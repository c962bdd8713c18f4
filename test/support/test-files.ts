// Which tags a test file has, told from its source. Vitest would load even a file whose every test its filter skips, which
// takes a second, and may start a program.
import { readdirSync, readFileSync } from "node:fs";

export const testFiles = () =>
  readdirSync("test", { recursive: true, encoding: "utf8" })
    .map((name) => `test/${name}`)
    .filter((path) => path.endsWith(".test.ts"));

export const isTaggedAsAWhole = (path: string) => /^\/\/ @module-tag /m.test(readFileSync(path, "utf8"));

/** runner.ts fails a file of which this is wrongly false, since no run in CI would take its tagged tests. */
export const mayHaveTags = (path: string) => /@module-tag|\btags\b|describeHosts/.test(readFileSync(path, "utf8"));
