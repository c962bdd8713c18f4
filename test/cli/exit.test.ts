import { expect, test } from "vitest";
import { exitCodeOfError } from "../../dist/cli/exit.js";

test.each([
  [{ code: "run_open" }, 2],
  [{ code: "input_invalid" }, 2],
  [{ code: "input_invalid", step: "fetch" }, 1],
  [{ code: "server_unreachable" }, 1],
])("the error %o exits with %i", (error, code) => {
  expect(exitCodeOfError(error)).toBe(code);
});
