// @module-tag temporal

import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { perdure } from "../cli/perdure.js";
import { gatesOf, main } from "../client/harness.js";
import { eventually } from "../server/processes.js";
import { programPath } from "../support/programs.js";
import { until } from "../support/until.js";
import { linesIn, useOperations } from "./serve.js";

const { client, serve, file, idsOf, env, folder, plain, taskQueue } = useOperations("many");
const cli = (...args: string[]) => perdure(args, { env, cwd: folder });
const start = async (workflow: string, input = {}, tags = {}) => (await client.start(workflow, input, { tags })).runId;
const listed = (filter: object, ids: string[]) =>
  eventually(async () => expect(await idsOf(filter)).toEqual(ids.toSorted()));
let burst: string[];
beforeAll(async () => {
  burst = await Promise.all([start("debounced"), start("debounced")]);
  await serve();
});

describe("commands", () => {
  test.for([
    [["cancel", "--yes"], "at least one of --workflow, --status, --tag and --since"],
    [["pause", "some-run", "--tag", "a=b"], "give a run or filters, not both"],
    [["retry", "--status", "failed", "--from", "x"], "need one run's id"],
    [["start", "flaky", "--budget-usd", "5"], "needs both --budget-key and --budget-usd"],
  ] as const)("%j is refused", async ([args, message]) => {
    expect(await cli(...args)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  });

  test("pause, unpause and cancel take one customer's runs, and only with consent", async () => {
    const ids = await Promise.all([1, 2, 3].map(() => start("tagged", {}, { customer: "a=b c" })));
    const other = await start("tagged", {}, { customer: "A=B C" });
    const filter = ["--tag", "customer=a=b c", "--since", "1h"];
    await listed({ tags: { customer: "a=b c" }, status: "approval_required" }, ids);

    const unasked = await cli("cancel", ...filter);
    expect(unasked).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/3 runs to cancel: 3 approval_required.*--yes/s),
    });
    await client.pause(ids[0]!);
    const paused = await cli("pause", ...filter, "--yes", "--json");
    expect(
      JSON.parse(paused.stdout)
        .map(({ outcome }: any) => outcome)
        .sort(),
    ).toEqual(["paused", "paused", "paused already"]);
    expect((await cli("unpause", ...filter, "-y")).stderr).toContain("3 unpaused.");
    expect((await cli("cancel", ...filter, "-y", "--wait")).stderr).toContain("3 cancelled.");
    await listed({ tags: { customer: "a=b c" }, status: "cancelled" }, ids);
    expect(await cli("cancel", ...filter, "-y")).toMatchObject({ code: 0, stderr: expect.stringContaining("0 runs") });
    expect(await client.status(other)).toMatchObject({ status: "approval_required", status_detail: "" });
    expect(await idsOf({ since: new Date(Date.now() + 60_000) })).toEqual([]);
  });

  test("on a terminal it asks, and anything but yes changes nothing", { tags: ["script"] }, async () => {
    const runId = await start("tagged", {}, { asked: "1" });
    await listed({ tags: { asked: "1" }, status: "approval_required" }, [runId]);
    const answering = async (answer: string) => {
      const command = `${process.execPath} ${main} pause --tag asked=1`;
      const child = spawn(programPath("script"), ["-qec", command, "/dev/null"], {
        env: { ...process.env, ...env },
        cwd: folder,
      });
      onTestFinished(() => void child.kill());
      let shown = "";
      child.stdout.on("data", (text) => (shown += text));
      await until(() => shown.includes("Pause 1 run? [y/N]"));
      child.stdin.write(answer);
      const [code] = await once(child, "close");
      return [code, (await client.status(runId)).status_detail];
    };
    expect(await answering("\n")).toEqual([1, ""]);
    expect(await answering("y\n")).toEqual([0, "paused"]);
  });

  test("retry takes each failure once, however often it is typed, and reports a run that it cannot take", async () => {
    const [mark, needs] = [file(), file()];
    const ids = await Promise.all([1, 2].map(() => start("flaky", { mark, needs })));
    await Promise.all(ids.map((id) => client.result(id)));
    const again = (await client.retry(ids[0]!, { id: `${ids[0]}-mine` })).runId;
    await listed({ workflow: "flaky", status: "failed" }, [...ids, again]);
    writeFileSync(needs, "");

    const retry = () => cli("retry", "--workflow", "flaky", "--yes", "--json");
    const results = (await Promise.all([retry(), retry()])).flatMap(({ stdout }) => JSON.parse(stdout));
    const made = results.filter(({ outcome }) => outcome === "retried");
    expect(made.map(({ run_id }) => run_id).sort()).toEqual([again, ids[1]].sort());
    await listed(
      { workflow: "flaky", status: "succeeded" },
      made.map(({ retry_id }) => retry_id),
    );
    expect(JSON.parse((await retry()).stdout)).toEqual([]);
    expect(linesIn(mark).sort().join()).toBe("first,first,second,second,second,second,second");

    const lost = await start("flaky", { needs: file(), padding: "x".repeat(300_000) }, { kind: "lost" });
    const sound = await start("flaky", { needs: file() }, { kind: "lost" });
    await listed({ tags: { kind: "lost" }, status: "failed" }, [lost, sound]);
    const elsewhere = { env: { ...env, PERDURE_STORAGE: file() }, cwd: folder };
    const { code, stderr } = await perdure(["retry", "--tag", "kind=lost", "--yes"], elsewhere);
    expect([code, stderr]).toEqual([1, expect.stringContaining(`✗ ${lost}: `)]);
    expect(stderr).toContain("failed");
  });

  test("retry leaves alone a later run that has taken a failed run's id, and list shows that one", async () => {
    // By Temporal's default, a plain client may use an id again.
    const runId = randomUUID();
    const again = (workflow: string, input: object) =>
      plain.workflow.start(workflow, { workflowId: runId, taskQueue, args: [input, { tags: { kind: "reused" } }] });
    await again("flaky", { needs: file() });
    await client.result(runId);
    await again("tagged", {});
    await client.cancel(runId);
    await listed({ tags: { kind: "reused" }, status: "cancelled" }, [runId]);
    const { stdout } = await cli("retry", "--tag", "kind=reused", "--status", "failed", "--yes", "--json");
    expect(JSON.parse(stdout)).toEqual([{ run_id: runId, outcome: "replaced by a later run" }]);
    expect((await cli("list", "--tag", "kind=reused")).stdout).toContain("cancelled");
  });

  test("list says that a compensation has failed, and shows the tags that start gave", async () => {
    const { stdout } = await cli("start", "stuck", "--tag", "customer=acme", "--priority", "1", "--fairness-key", "k");
    const runId = stdout.trim();
    expect((await plain.workflow.getHandle(runId).describe()).priority).toMatchObject({
      priorityKey: 1,
      fairnessKey: "k",
    });
    await gatesOf(client, runId);
    await client.cancel(runId);
    await listed({ workflow: "stuck", status: "cancelled" }, [runId]);
    expect((await cli("list", "--tag", "customer=acme")).stdout).toMatch(
      /cancelled \(compensation_failed\).*customer=acme/,
    );
  });

  test("queued and skipped runs are listed as such, queued ones are cancelled first, and a skipped run is no failure", async () => {
    const holder = await start("single");
    await gatesOf(client, holder);
    const queued = [await start("single"), await start("single")];
    await listed({ workflow: "single", status: "queued" }, queued);
    const cancelled = JSON.parse((await cli("cancel", "--workflow", "single", "--yes", "--json")).stdout);
    expect(cancelled.map(({ run_id }: any) => run_id)).toEqual([...queued, holder]);
    await until(
      () => idsOf({ status: "skipped" }),
      (ids) => ids.length === 1,
    );
    const [skipped = ""] = await idsOf({ status: "skipped" });
    const later = burst.find((id) => id !== skipped);
    expect(await idsOf({ workflow: "debounced", status: "succeeded" })).toEqual([]);
    const watched = await cli("status", skipped, "--watch");
    expect(watched).toMatchObject({ code: 0, stdout: "", stderr: expect.stringContaining(`The later run ${later}`) });
    const events = [];
    for await (const event of client.stream(skipped)) events.push(event);
    expect(events.at(-1)).toMatchObject({ type: "run_ended", envelope: { status: "skipped" } });
  });
});
