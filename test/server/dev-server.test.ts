// @module-tag temporal
import { Connection } from "@temporalio/client";
import { expect, test } from "vitest";

test("the dev server has Perdure's search attributes and serves the Web UI", async () => {
  const connection = await Connection.connect({ address: process.env.TEST_TEMPORAL_ADDRESS });
  const { customAttributes } = await connection.operatorService.listSearchAttributes({ namespace: "default" });
  await connection.close();
  const keyword = 2;
  expect(customAttributes).toMatchObject({ PerdureStatus: keyword, PerdureRoot: keyword });
  expect(await (await fetch(process.env.TEST_TEMPORAL_UI!)).text()).toContain("<html");
});
