// @module-tag temporal
// The commands that talk to runs, against a configured server and a `perdure worker`.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { beforeAll, expect, test } from "vitest";
import { closedAddress, gatesOf, main, useQueue } from "../client/harness.js";
import { eventually, startNode } from "../server/processes.js";
import { launch, perdure } from "./perdure.js";

const { client, env, file, folder, startWorker } = useQueue("commands");
const project = { env, cwd: folder };
const start = async (workflow: string, input: unknown = {}) => (await client.start(workflow, input)).runId;
let worker: Awaited<ReturnType<typeof startWorker>>;

beforeAll(async () => {
  worker = await startWorker();
});

test("start prints the id, status shows the gate, list finds the run, and approve says what became of it", async () => {
  const prompt = "Ship\x1b[2J it?\x07";
  const started = await perdure(["start", "release", "--input", "-"], project, `prompt: ${JSON.stringify(prompt)}\n`);
  const runId = started.stdout.trim();
  expect(await gatesOf(client, runId)).toMatchObject([{ prompt }]);
  await eventually(async () => expect((await client.list({ status: "approval_required" })).runs).toHaveLength(1));

  const [status, list, refused, nothing] = await Promise.all([
    perdure(["status", runId], project),
    perdure(["list", "--status", "approval_required", "--json"], project),
    perdure(["approve", runId, "--value", '{"tag":2}'], project),
    perdure(["approve", runId, "--value", "null"], project),
  ]);
  expect(status.stdout).toContain("sign-off waits for approval\n  Ship\\u001b[2J it?\\u0007\n");
  expect(JSON.parse(list.stdout)).toMatchObject([{ run_id: runId, workflow_id: "release" }]);
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringMatching(/^Refused: .*tag/) });
  expect(nothing).toMatchObject({ code: 2, stderr: expect.stringContaining("--value cannot be null") });

  const watching = launch(["status", runId, "--watch"], project);
  await watching.says("sign-off waits for approval");
  const decision = ["--who", "ada", "--role", "legal", "--note", "fine", "--value", '{"tag":"v2"}'];
  expect(await perdure(["approve", runId, ...decision], project)).toMatchObject({
    code: 0,
    stderr: "✓ Approved sign-off\n",
  });
  const { code, stdout } = await watching.done;
  expect([code, JSON.parse(stdout)]).toEqual([
    0,
    { approved: true, who: "ada", role: "legal", note: "fine", value: { tag: "v2" } },
  ]);
});

test("resume sends an event with its key and payload, and cancel --wait prints the final envelope", async () => {
  const runId = await start("order");
  await gatesOf(client, runId);
  const resumed = await perdure(["resume", runId, "paid", "--key", "k1", "--id", "e1", "--payload", "12"], project);
  expect(resumed).toMatchObject({ code: 0, stderr: "✓ Resumed deposit\n" });
  const { code, stdout } = await perdure(["cancel", runId, "--reason", "unpaid", "--wait", "--json"], project);
  expect(code).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({
    status: "cancelled",
    cancellation: { reason: "unpaid" },
    steps: [{ output: 12 }, { status: "cancelled" }],
  });
});

test("--json gives a large result whole through a pipe, in wire form", async () => {
  const { code, stdout } = await perdure(["start", "large", "--wait", "--json", "-i", '{"size":3000000}'], project);
  const { at, text } = JSON.parse(stdout).outputs.result;
  expect([code, at, text.length]).toEqual([0, { $perdure: "Date", value: "1970-01-01T00:00:00.000Z" }, 3_000_000]);
});

test("without a terminal, a fan-out's counts come as plain lines", async () => {
  const until = file();
  const input = JSON.stringify({ items: [{}, { fail: "no luck" }, { until }] });
  const running = launch(["start", "batch", "--wait", "--input", input], project);
  await running.says(/… each +map +2\/3 items, 1 failed/);
  writeFileSync(until, "");
  const { code, stdout, stderr } = await running.done;
  expect([code, stdout]).toEqual([0, "2\n"]);
  expect(stderr).toMatch(/✓ each +map +3\/3 items, 1 failed/);
  expect(stderr).not.toContain("\x1b");
});

test.each([
  [1, ["start", "job", "--wait", "-i", '{"fail":"no luck"}'], "step 'work': told_to_fail — no luck"],
  [1, ["start", "job", "--wait", "-i", '{"fail":7}'], "step 'work': input_invalid"],
  [2, ["start", "greet", "--wait"], "input.name"],
  [2, ["start", "gret", "--wait"], /no workflow has the id "gret".*greet/],
  [2, ["start", "echo", "--input", "{name: 1}"], "--input, line 1, column 2: not valid JSON"],
  [2, ["start", "echo", "--max-cost", "1,5"], "Give an amount in US dollars"],
  [2, ["status", "nobody"], 'there is no run "nobody"'],
  [2, ["aprove"], "Did you mean approve?"],
])("exit code %i, and no stack, for %j", async (expected, args, message) => {
  const { code, stdout, stderr } = await perdure(args, project);
  expect(stderr).toMatch(message);
  expect(stderr).not.toMatch(/^\s+at /m);
  expect([code, stdout]).toEqual([expected, ""]);
});

test("an absent server is named, and so is a namespace that has no address", async () => {
  const address = await closedAddress();
  const [absent, unplaced] = await Promise.all([
    perdure(["list"], { cwd: folder, env: { ...env, TEMPORAL_ADDRESS: address } }),
    perdure(["list"], { cwd: folder, env: { TEMPORAL_NAMESPACE: "production" } }),
  ]);
  expect(absent).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`no Temporal server answers at ${address}`),
  });
  expect(unplaced).toMatchObject({ code: 2, stderr: expect.stringContaining("Set TEMPORAL_ADDRESS") });
});

test("a command that talks to runs loads no worker code", async () => {
  const spy = `${file()}.cjs`;
  writeFileSync(spy, 'process.on("exit", () => console.error(Object.keys(require.cache).join("\\n")));');
  const { output, exited } = startNode(["--import", pathToFileURL(spy).href, main, "list"], project);
  expect(await exited).toBe(0);
  expect(output.stderr).toContain("@temporalio/client");
  expect(output.stderr).not.toMatch(/@temporalio\/(worker|core-bridge)|webpack|jiti/);
});

test("on SIGTERM a worker lets the call in flight finish, and exits with 0", async () => {
  const [mark, until] = [file(), file()];
  const runId = await start("job", { mark, until });
  await eventually(() => expect(existsSync(mark)).toBe(true));
  worker.child.kill("SIGTERM");
  await eventually(() => expect(worker.output.stderr).toContain("Draining"));
  writeFileSync(until, "");
  expect(await worker.exited).toBe(0);

  await startWorker();
  expect((await client.result(runId)).status).toBe("succeeded");
  expect(readFileSync(mark, "utf8")).toBe("ran\n");
});
