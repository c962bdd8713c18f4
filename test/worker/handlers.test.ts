import { expect, test } from "vitest";
import { handle } from "../../dist/activities/handler.js";
import { loadValue } from "../../dist/contracts/operations.js";
import { wireHandlers } from "../../dist/worker/handlers.js";

test("a handler cannot take the name of another", () => {
  const twin = handle(loadValue, async () => null);
  expect(() => wireHandlers({ drivers: new Map(), config: {} }, twin)).toThrow(
    `two handlers serve the operation "${loadValue.name}"`,
  );
});
