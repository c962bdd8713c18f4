import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import {
  HARMLESS_WARNINGS,
  isHarmlessWarning,
  RAN_AHEAD,
  UNKNOWN_QUERY,
} from "../../dist/internals/temporal-messages.js";

const read = (file: string) =>
  readFileSync(join(import.meta.dirname, "../../node_modules/@temporalio", file), "latin1");

// Some of these warnings need a race with the server to occur, so this looks for them in the code that logs them.
const loggingCode = [
  "workflow/lib/logs.js",
  "worker/lib/activity.js",
  "worker/lib/worker.js",
  "core-bridge/releases/x86_64-unknown-linux-gnu/index.node",
]
  .map(read)
  .join("\n");

test.each(HARMLESS_WARNINGS)("the SDK still has the message %j", (start) => {
  expect(loggingCode.includes(start)).toBe(true);
});

test("a task that Perdure fails on purpose is not logged, and any other is", () => {
  const warning = (why: string) => `Failing workflow task: Failure { failure: Some(Failure { message: "${why}" }) }`;
  expect([RAN_AHEAD, "Nondeterminism error"].map(warning).map(isHarmlessWarning)).toEqual([true, false]);
});

test("the SDK still words an unknown query as the client expects", () => {
  expect(UNKNOWN_QUERY.test(read("workflow/lib/internals.js"))).toBe(true);
});
