// Each archive here is a home that a release wrote (see record.mjs), with encryption on. Today's code opens a copy, as
// it would after an upgrade: parked runs go on in the release's bundle, and new runs read what the release stored.
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { createFileStepCache, runWorkflow } from "perdure";
import { type Client, createClient } from "perdure/client";
import { backtest } from "perdure/testing";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { openContext } from "../../dist/client/context.js";
import { openStorage } from "../../dist/storage/index.js";
import { putJournal } from "../../dist/storage/journal.js";
import { lines, useEndpoint } from "../agents/endpoint.js";
import { gatesOf, main } from "../client/harness.js";
import { avoidDefaultPorts } from "../server/processes.js";
import { outputOf } from "../support/hosts.js";
import { type ProgramName, programPath } from "../support/programs.js";
import { until } from "../support/until.js";
import { callsIn, config, variablesOf } from "./settings.mjs";
import { cached } from "./workflows.mjs";

/** For each release, the Temporal server that wrote its database. */
const releases: Record<string, ProgramName> = { "0.1.0": "temporal-server-1-31" };

const model = await useEndpoint();

const cachedOutput = (items: string[]) => ({
  large: "cached".repeat(10_000),
  typed: new Map([["at", new Date(7)]]),
  items,
  brief: "The release's reply to brief.",
});
const continuedConversation = [["user: brief", "assistant: The release's reply to brief.", "user: more"]];

for (const [release, server] of Object.entries(releases)) {
  describe(`the home that Perdure ${release} wrote`, () => {
    let folder: string;
    let recorded: ReturnType<typeof callsIn>;
    let callsBefore: number;
    const newCalls = () => callsIn(folder).slice(callsBefore);
    const newCallsAsText = () => newCalls().map(({ label, value }) => `${label}: ${value}`);

    beforeAll(() => {
      folder = mkdtempSync(join(tmpdir(), "perdure-kept-"));
      execFileSync("tar", ["-xzf", join(import.meta.dirname, `${release}.tar.gz`), "-C", folder]);
      recorded = callsIn(folder);
      Object.assign(process.env, variablesOf(folder));
    });
    afterAll(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
    beforeEach(() => {
      callsBefore = callsIn(folder).length;
      model.play(() => ({ text: "Today's reply.", usage: { output: 300 } }));
    });

    test("has a file cache that a run in this process hits", async () => {
      const cache = createFileStepCache("kept");
      const { output } = await runWorkflow({
        workflow: cached,
        input: ["c", "b", "a"],
        cache,
        cacheKey: "nightly",
        config,
      });
      expect(output).toEqual(cachedOutput(["C", "B", "A"]));
      expect(newCallsAsText()).toEqual(["item: C"]);
      expect(model.requests.map(lines)).toEqual(continuedConversation);
    });

    describe("under today's worker", { tags: [server] }, () => {
      let client: Client;
      let stderr = "";

      beforeAll(async () => {
        await avoidDefaultPorts(join(folder, "home"));
        const worker = spawn(process.execPath, [main, "worker", join(import.meta.dirname, "workflows.mjs")], {
          cwd: folder,
          env: { ...process.env, PERDURE_TEMPORAL_CLI: programPath(server), CARRIER: "found" },
        });
        const exited = once(worker, "close");
        worker.stderr.on("data", (text) => (stderr += text));
        await until(() => stderr.includes("Serving") || worker.exitCode !== null);
        expect(stderr).toContain("Serving");
        client = createClient();
        return async () => {
          await client.close();
          worker.kill("SIGTERM");
          await exited;
        };
      });

      test("lists its runs, and gives a closed run's stored values only to a client with the key", async () => {
        // The open runs read as stalled until the worker polls for the release's version.
        const { runs } = await until(
          () => client.list(),
          ({ runs }) => runs.every(({ status }) => status !== "stalled"),
        );
        expect(Object.fromEntries(runs.map(({ run_id, status }) => [run_id, status]))).toEqual({
          nested: "approval_required",
          capped: "approval_required",
          saga: "approval_required",
          failed: "failed",
          cached: "succeeded",
        });
        expect(outputOf(await client.result("cached"))).toEqual(cachedOutput(["A", "B"]));

        vi.stubEnv("PERDURE_ENCRYPTION_KEYS", undefined);
        onTestFinished(() => void vi.unstubAllEnvs());
        const keyless = createClient();
        onTestFinished(() => keyless.close());
        await expect(keyless.result("cached")).rejects.toMatchObject({ code: "encryption_key_missing" });
      });

      test("says that its open runs cannot pause, and has gained the attribute for tags", async () => {
        await gatesOf(client, "nested", 2);
        await expect(client.pause("nested")).rejects.toMatchObject({ code: "pause_unsupported" });
        expect(await client.unpause("nested")).toEqual({ outcome: "unchanged" });
        expect(stderr).not.toContain("search attributes");
      });

      test("refuses to upgrade its open runs, by its name, and leaves their histories as they were", async () => {
        const before = await client.status("saga");
        await expect(client.upgrade("saga")).rejects.toMatchObject({
          message: expect.stringContaining(`started by Perdure ${release}`),
          data: { reason: "old_release" },
        });
        expect(await client.status("saga")).toEqual(before);
      });

      test("gives the transcripts of its agents, with the cost of each reply", async () => {
        const { system, messages } = await client.transcript("cached", "more");
        expect(system).toBe("Be brief.");
        expect(messages.at(-2)).toMatchObject({ role: "user", content: "more" });
        const cost = messages.reduce((sum, { cost_usd = 0 }) => sum + cost_usd, 0);
        expect(cost).toBeGreaterThan(0);
        expect(cost).toBeCloseTo((await client.result("cached")).metadata.cost_usd as number, 9);
        expect((await client.transcript("capped", "refund")).messages).toMatchObject([
          { content: "refund" },
          { adapter: "anthropic/scripted", content: [{ type: "tool-call", toolName: "pay" }] },
        ]);
      });

      test("finishes a run that is parked in its children, from its stored input and values", async () => {
        await gatesOf(client, "nested", 2);
        await client.approve("nested", { approved: true, who: "ada", step: "each[0]/review/gate" });
        await client.approve("nested", { approved: true, who: "bob", step: "each[1]/review/gate" });

        const signed = ["a by ada: stored × 10000", "b by bob: stored × 10000"];
        expect(outputOf(await client.result("nested"))).toEqual({
          signed,
          input: "handed × 10000",
          since: new Date(5),
        });
        expect(newCallsAsText().sort()).toEqual(signed.map((text) => `sign: ${text}`));
      });

      test("finishes an agent's turn with its transcript, within what its cap has left", async () => {
        expect(await gatesOf(client, "capped")).toMatchObject([{ step: "refund/pay[0]" }]);
        await client.approve("capped", { approved: true });

        const envelope = await client.result("capped");
        expect(outputOf(envelope)).toBe("Today's reply.");
        expect(newCallsAsText()).toEqual(["pay: 12 dollars"]);
        expect(model.requests.map(lines)).toEqual([["user: refund", "assistant: ", "tool: 12 dollars"]]);
        // The release spent 10 of the cap's 15 cents. The other 5 pay for half of the step's 1,000 tokens.
        expect(model.requests[0]?.maxOutputTokens).toBe(500);
        expect(envelope.metadata.cost_usd).toBe(0.13);
      });

      test("refuses a signal that the release's bundle could not have decoded", async () => {
        const { temporal, namespace, close } = openContext({});
        onTestFinished(close);
        await temporal.workflowService.signalWorkflowExecution({
          namespace,
          workflowExecution: { workflowId: "saga" },
          signalName: "resume",
          input: { payloads: [{ metadata: { encoding: Buffer.from("json/plain") }, data: Buffer.from("{") }] },
        });
        await until(async () => JSON.stringify((await client.status("saga")).logs).includes("not valid JSON"));
      });

      test("undoes a saga's steps in reverse, with the outputs that they had", async () => {
        await gatesOf(client, "saga");
        await client.approve("saga", { approved: false });

        expect(await client.result("saga")).toMatchObject({
          error: { code: "approval_rejected" },
          metadata: { compensation: { undone: ["billing/charge", "book"], failed: [] } },
        });
        expect(newCallsAsText()).toEqual(["undo-charge: receipt 7", "undo-book: room 12"]);
      });

      test("has cache entries that a new run hits", async () => {
        const { runId } = await client.start("cached", ["c", "b", "a"], { cacheKey: "nightly" });
        expect(outputOf(await client.result(runId))).toEqual(cachedOutput(["C", "B", "A"]));
        expect(newCallsAsText()).toEqual(["item: C"]);
        expect(model.requests.map(lines)).toEqual(continuedConversation);
      });

      test("backtests its closed runs, and saves them as encrypted as they were", async () => {
        const paths = [join(import.meta.dirname, "workflows.mjs")];
        const args = [main, "backtest", ...paths, "--run", "failed", "--run", "cached", "--save", "saved"];
        const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: folder });
        expect(stdout).toBe("2 runs: 2 the same\n");
        const verdicts = async () =>
          (await backtest({ paths, histories: join(folder, "saved") })).runs.map(({ verdict }) => verdict);
        expect(await verdicts()).toEqual(["same", "same"]);
        expect([newCalls(), model.requests]).toEqual([[], []]);

        vi.stubEnv("PERDURE_ENCRYPTION_KEYS", undefined);
        onTestFinished(() => void vi.unstubAllEnvs());
        expect(await verdicts()).toEqual(["unreadable", "unreadable"]);
      });

      test("takes for a retry one that has a chosen id and no memo, as the release's have", async () => {
        const journal = await putJournal(openStorage({ home: join(folder, "home") }), {
          v: 1,
          entries: [],
          keySeeds: [],
        });
        const options = { id: "by-hand", cacheKey: "nightly", retryOf: { runId: "cached", journal } };
        await client.start("cached", ["a", "b"], options);
        expect((await client.result("by-hand")).status).toBe("succeeded");
        await until(async () => (await client.list()).runs.some(({ run_id }) => run_id === "by-hand"));
        expect(await client.retry("cached")).toEqual({ runId: "by-hand", created: false });
      });

      test("retries a failed run, repeating only the call that failed, with the idempotency key that it had", async () => {
        const { runId } = await client.retry("failed");
        // If the decision were not reused, the run would wait at its gate.
        const envelope = await until(
          () => client.status(runId),
          ({ status }) => !["running", "stalled"].includes(status),
        );
        expect(envelope.status).toBe("succeeded");
        expect(envelope.outputs.result).toEqual([
          "failed × 10000",
          "in a local activity",
          [10, 20],
          "The release's reply to advise.",
          "ada",
          "shipped",
        ]);
        expect(newCalls()).toEqual([recorded.find(({ label }) => label === "ship")]);
        expect(model.requests).toEqual([]);
      });
    });
  });
}
