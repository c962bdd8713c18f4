// @module-tag temporal
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { checkReplay, startTestServer } from "perdure/testing";
import { afterAll, beforeAll, expect, test } from "vitest";
import { linkPackages } from "../support/compile.js";

const folder = mkdtempSync(join(tmpdir(), "perdure-kit-"));
const histories = join(folder, "histories");

function project(name: string, extraItemStep = "") {
  writeFileSync(
    join(folder, name),
    `import { workflow } from "perdure";
    import { double } from "./fixtures.js";
    export default workflow({ id: "sum" })
      .map("each", { over: () => [1, 2], shardSize: 1, body: (s, n) => s.group("g", (s) => s${extraItemStep}
        .tool("d", { ...double, input: () => ({ n }) })) })
      .approval("review", { prompt: "Go?" })
      .returns((b) => [b.input.length, b.steps.each]);`,
  );
  return [join(folder, name)];
}

let address: string;
let result: unknown;
let files: string[];

beforeAll(async () => {
  linkPackages(folder, ["zod"]);
  writeFileSync(join(folder, "fixtures.ts"), readFileSync(new URL("../builder/fixtures.ts", import.meta.url)));
  const server = await startTestServer({ paths: project("sum.ts") });
  try {
    address = server.address;
    // The input is too large for history, so its replay needs the stored payload too.
    const { runId } = await server.client.start("sum", "x".repeat(3_000_000), { id: "../sum/1" });
    await server.client.approve(runId, { approved: true, step: "review" });
    result = (await server.client.result(runId)).outputs.result;
    files = await server.record(runId, histories);
  } finally {
    await server.stop();
    await server.stop();
  }
}, 180_000);

afterAll(() => rmSync(folder, { recursive: true, force: true }));

test("a test server runs a workflow, and is gone once it has stopped", async () => {
  expect(result).toEqual([3_000_000, [{ doubled: 2 }, { doubled: 4 }]]);
  const [host, port] = address.split(":");
  const refused = await new Promise((resolve) => {
    const socket = connect(Number(port), host, () => resolve(socket.end())).on("error", resolve);
  });
  expect(refused).toMatchObject({ code: "ECONNREFUSED" });
});

test("the recorded histories of a run and its children replay with no server", async () => {
  expect(files.map((file) => file.startsWith(join(histories, "_sum_1")))).toEqual([true, true, true]);
  expect(await checkReplay({ paths: project("sum.ts"), histories })).toEqual({ replayed: 3 });
});

test("a step added inside an item fails the replay of the children, by name", async () => {
  const paths = project("changed.ts", '.sleep("nap", { durationMs: 5 })');
  const { message } = await checkReplay({ paths, histories }).catch((error) => error);
  expect(message).toContain("2 of 3 histories do not replay");
  expect(files.map((file) => message.includes(file))).toEqual([false, true, true]);
});

test("a replay of nothing, or of what is no history, is an error", async () => {
  const paths = project("sum.ts");
  await expect(checkReplay({ paths, histories: join(folder, "none") })).rejects.toThrow("no history found");
  writeFileSync(join(folder, "other.json"), "{}");
  await expect(checkReplay({ paths, histories: folder })).rejects.toThrow("other.json is not a history");
});
