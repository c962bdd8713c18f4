// @module-tag temporal
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { beforeAll, describe, expect, test } from "vitest";
import { perdure } from "../cli/perdure.js";
import { gatesOf, useQueue } from "../client/harness.js";
import { eventually } from "../server/processes.js";
import { until } from "../support/until.js";

describe.each([
  ["with", "default"],
  ["without", `bare-inbox-${Date.now()}`],
])("the inbox, on a namespace %s the search attributes", (_, namespace) => {
  const { client, startWorker, temporal, env, folder } = useQueue("inbox", namespace);
  const indexed = namespace === "default";
  const command = (...args: string[]) => perdure(["pending", ...args], { env, cwd: folder });
  const named = ({ gates }) => gates.map(({ run, step }) => `${run.workflow} ${step}`);
  const names = async (options = {}) => named(await client.pending(options));
  const reviews = [0, 1, 2].map((index) => `reviews each[${index}]/review`);
  const runs: Record<string, string> = {};
  let worker: Awaited<ReturnType<typeof startWorker>>;

  beforeAll(async () => {
    if (!indexed) {
      await temporal("operator", "namespace", "create");
      await until(() => client.list().catch(() => undefined));
    }
    worker = await startWorker();
    for (const workflow of ["order", "reviews", "two-gates", "echo"]) {
      runs[workflow] = (await client.start(workflow, { count: 3 }, { id: `${workflow} it's ${Date.now()}` })).runId;
    }
    await Promise.all([gatesOf(client, runs.order), gatesOf(client, runs.reviews, 3), client.result(runs.echo)]);
    await until(names, (all) => all.length === 5);
  });

  test("it lists approvals and events, at any depth, once each and the latest run first", async () => {
    const { gates, unread, cursor } = await client.pending();
    expect([unread, cursor, gates.length]).toEqual([[], undefined, 5]);
    expect(gates[0]).toMatchObject({ run: { id: runs["two-gates"] }, prompt: "First?", approvers: ["ada", "legal"] });
    expect(named({ gates: gates.slice(1, 4) }).sort()).toEqual(reviews);
    expect(gates[4]).toMatchObject({ run: { id: runs.order }, kind: "suspend", on: ["paid"], key: "k1" });
  });

  test("it filters by workflow and by approver, whose text is only text", async () => {
    expect(await names({ workflow: "order" })).toEqual(["order deposit"]);
    expect(await names({ workflow: "x' OR WorkflowType != 'x" })).toEqual([]);
    await eventually(async () =>
      expect((await names({ approver: "legal" })).sort()).toEqual([...reviews, "two-gates first"]),
    );
    expect((await names({ approver: "x' OR 'a' = 'a" })).sort()).toEqual(reviews);
    for (const wrong of [{ approvers: "ada" }, { approver: "" }, { limit: 0 }, { cursor: "nonsense" }]) {
      await expect(client.pending(wrong as never)).rejects.toMatchObject({ code: "input_invalid" });
    }
  });

  test("its pages miss and repeat no gate, while gates are answered and runs start between them", async () => {
    const all = await names();
    const first = await client.pending({ limit: 2 });
    const [, answered] = first.gates;
    await client.approve(answered.run.id, { approved: true, step: answered.step });
    runs.release = (await client.start("release", {})).runId;
    await until(names, (now) => now[0] === "release sign-off" && now.length === 5);
    const second = await client.pending({ limit: 2, cursor: first.cursor });
    const third = await client.pending({ limit: 2, cursor: second.cursor });
    expect([first, second, third].flatMap(named)).toEqual(all);
    expect(third.cursor).toBeUndefined();
  });

  test.runIf(indexed)(
    "the commands that `perdure pending` prints go on to the next page, and answer a gate",
    async () => {
      const paste = async (text: string, name: string) => {
        const [line] = new RegExp(`node \\S+ ${name} .*`).exec(text)!;
        const options = { cwd: folder, env: { ...process.env, ...env, npm_command: undefined } };
        return (await promisify(execFile)("sh", ["-c", line], options)).stdout;
      };
      const first = await command("--approver", "legal", "--limit", "1");
      expect(first.stdout).toContain("Ship it?");
      const second = await paste(first.stderr, "pending");
      expect(second).toMatch(/First\?[\s\S]*--who legal/);
      await paste(second, "approve");
      await eventually(async () => expect(await names({ workflow: "two-gates" })).toEqual(["two-gates second"]));
    },
  );

  test("it says which runs cannot be asked when no worker serves them", async () => {
    await worker.kill();
    const { code, stdout, stderr } = await command("--json");
    const { gates, unread } = JSON.parse(stdout);
    expect([code, gates]).toEqual([1, []]);
    expect(unread.map(({ run, reason }) => [run.id, reason])).toEqual(
      [runs.release, runs["two-gates"], runs.reviews, runs.order].map((id) => [id, "no_worker"]),
    );
    expect(unread[0].last_status).toBe(indexed ? "approval_required" : undefined);
    expect(stderr).toMatch(/no worker serves them[\s\S]*4 runs: release/);
  });
});
