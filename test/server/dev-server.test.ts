// @module-tag temporal
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Connection } from "@temporalio/client";
import { expect, onTestFinished, test } from "vitest";
import { startDevServer } from "../../dist/worker/embedded/dev-server.js";
import { programPath } from "../support/programs.js";

test("the dev server has Perdure's search attributes and serves the Web UI", async () => {
  const connection = await Connection.connect({ address: process.env.TEST_TEMPORAL_ADDRESS });
  const { customAttributes } = await connection.operatorService.listSearchAttributes({ namespace: "default" });
  await connection.close();
  const keyword = 2;
  expect(customAttributes).toMatchObject({ PerdureStatus: keyword, PerdureRoot: keyword });
  expect(await (await fetch(process.env.TEST_TEMPORAL_UI!)).text()).toContain("<html");
});

test("a server that exits without a word as it starts is started again", async () => {
  const folder = mkdtempSync(join(tmpdir(), "perdure-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const binary = join(folder, "temporal");
  const script = `#!/bin/sh\nmkdir "$0.tried" 2>/dev/null && exit 1\nexec "${programPath("temporal")}" "$@"\n`;
  writeFileSync(binary, script, { mode: 0o755 });
  const server = await startDevServer({ binary });
  onTestFinished(() => server.stop());
  expect((await fetch(server.namespaceUrl)).status).toBe(200);
});
