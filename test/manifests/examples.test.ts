import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { type Client, createClient } from "perdure/client";
import { loadWorkflow, testRun } from "perdure/testing";
import { createWorker, type Worker } from "perdure/worker";
import { afterAll, beforeAll, beforeEach, describe, expect, test, vi } from "vitest";
import { folderWith, manifest } from "./project.js";

const examples = resolve("../shared/data/aip-15/examples");
const stubs = resolve("test/manifests/example-stubs.driver.mjs");
const example = (n: number) => join(examples, readdirSync(examples).find((name) => Number.parseInt(name, 10) === n)!);

/** A copy of an example under another id, with one change. */
const changed = (n: number, id: string, from: RegExp, to: string) =>
  readFileSync(example(n), "utf8")
    .replace(/^id: .*/m, `id: ${id}`)
    .replace(from, to);

const calls: [tool: string, input: any][] = [];
Object.assign(globalThis, { exampleCalls: calls });
const called = () => calls.map(([tool]) => tool);

describe.skipIf(!existsSync(examples))("on Temporal, AIP-15's example", { tags: ["temporal"] }, () => {
  let client: Client;
  let worker: Worker;
  let running: Promise<void>;

  beforeAll(async () => {
    vi.stubEnv("TEMPORAL_ADDRESS", process.env.TEST_TEMPORAL_ADDRESS);
    vi.stubEnv("PERDURE_TASK_QUEUE", "manifest-examples");
    vi.stubEnv("PERDURE_HOME", folderWith({}));
    const copies = folderWith({
      ".workflows/4/WORKFLOW.md": changed(4, "hasty-contract", /86400000/, "200"),
      ".workflows/5/WORKFLOW.md": changed(5, "hasty-onboarding", /2592000000/, "200"),
      ".workflows/10/WORKFLOW.md": changed(10, "report-writer", /\{ entry: .*/, "write-report"),
      "mixed/WORKFLOW.md": manifest(
        "entry: double.mjs\nsteps: [{ id: call, kind: subworkflow, workflow: double, inputs: $input }]",
      ),
      "mixed/double.mjs":
        'export default { id: "double", steps: [{ kind: "transform", id: "twice", compute: (b) => b.input.n * 2 }] };',
    });
    worker = await createWorker({ paths: [stubs, copies, ...[1, 2, 3, 4, 5, 6, 7, 8, 9, 12].map(example)] });
    running = worker.run();
    client = createClient();
  });
  afterAll(async () => {
    await client?.close();
    worker?.shutdown();
    await running;
  });
  beforeEach(() => void calls.splice(0));

  async function start(workflow: string, input: object, options = {}) {
    const { runId } = await client.start(workflow, input, options);
    const gate = (step: string) =>
      vi.waitFor(
        async () => {
          const { metadata, error } = await client.status(runId);
          return (
            metadata.pending?.find((open) => open.step === step) ?? expect.fail(JSON.stringify({ metadata, error }))
          );
        },
        { timeout: 30_000, interval: 30 },
      );
    const decide = async (step: string, decision: object = {}) => {
      await gate(step);
      return (await client.approve(runId, { step, approved: true, ...decision })).outcome;
    };
    const end = async () => {
      const envelope = await client.result(runId);
      return { ...envelope, output: envelope.outputs.result };
    };
    return { runId, gate, decide, end };
  }
  const finish = async (...args: Parameters<typeof start>) => (await start(...args)).end();
  const reject = { approved: false };
  const legal = { role: "legal", who: "ana" };

  test("1 runs in order, and names the output that its last step does not give", async () => {
    const { error } = await finish("pricing-snapshot-brief", { productUrl: "https://example.org/" });
    expect(error).toMatchObject({ code: "output_invalid", message: expect.stringContaining("output.notePath") });
    expect(calls.at(-1)).toEqual(["append-to-notes", { filename: "pricing.md", line: "* https://example.org/" }]);
    const declared = await finish("pricing-snapshot-brief", { productUrl: "https://example.org/declared" });
    expect(declared.output).toEqual({ notePath: "pricing.md" });
    expect((await finish("pricing-snapshot-brief", { productUrl: "no url" })).error.code).toBe("input_invalid");
  });

  test("2 takes each route, and a rejection stops its tool", async () => {
    const big = await start("lead-triage", { email: "big@example.org" });
    await big.decide("assign-ae");
    expect((await big.end()).output).toEqual({ ownerId: "owner of big@example.org" });
    const refused = await start("lead-triage", { email: "small@example.org" });
    await refused.decide("smb-email", reject);
    expect((await refused.end()).error.code).toBe("approval_rejected");
    expect(called()).not.toContain("send-email-brevo");
    const small = await start("lead-triage", { email: "small@example.org" });
    await small.decide("smb-email");
    expect((await small.end()).output).toEqual({ sentTo: "small@example.org" });
  });

  test("3 joins its branches", async () => {
    const { output } = await finish("customer-360", { customerEmail: "a@example.org" });
    expect(output).toEqual({
      summary: { stripe: { from: "stripe" }, hubspot: { from: "hubspot" }, linear: { from: "linear" } },
    });
  });

  const contract = { customerId: "c1", productSku: "gold" };

  test("4 opens a gate of its own for each review, which only its roles can answer", async () => {
    const run = await start("contract-send", contract);
    expect(await run.gate("legal-review")).toMatchObject({
      approvers: ["legal", "founder"],
      artifacts: ["draft of gold"],
    });
    expect(await run.decide("legal-review", { role: "intern" })).toBe("refused");
    await run.decide("legal-review", { ...legal, ...reject });
    await run.decide("legal-review~2", { ...legal, ...reject });
    await run.decide("legal-review~3", { role: "founder" });
    await run.decide("send");
    expect((await run.end()).output).toMatchObject({ sentAt: "2030-01-02T03:04:05Z" });
    expect(called()).toEqual(["contract-draft", "contract-revise", "contract-revise", "send-contract-to-customer"]);
  });

  test("4, with its day shortened, escalates", async () => {
    expect((await finish("hasty-contract", contract)).output).toEqual({ notified: true });
    expect(called()).toEqual(["contract-draft", "notify-founder"]);
  });

  const customer = { customerId: "c1", email: "a@example.org" };

  test.each([
    ["stripe.charge.succeeded", { workspaceId: "for c1" }],
    ["stripe.subscription.cancelled", { next: "$end" }],
  ])("5 routes the event %s", async (event, output) => {
    const run = await start("onboarding-after-payment", customer);
    await run.decide("welcome");
    await run.gate("wait-payment");
    expect((await client.resume(run.runId, { event, payload: { chargeId: 7 } })).outcome).toBe("refused");
    await client.resume(run.runId, { event, payload: { chargeId: "ch_7" } });
    expect((await run.end()).output).toEqual(output);
  });

  test("5, with its month shortened, gives up", async () => {
    const run = await start("hasty-onboarding", customer);
    await run.decide("welcome");
    expect((await run.end()).error).toMatchObject({ code: "suspend_timeout", data: { step: "wait-payment" } });
  });

  test("6 runs no compensation when it ships", async () => {
    const run = await start("order-fulfillment-saga", { orderId: "o1" });
    await run.decide("charge");
    expect((await run.end()).output).toEqual({ trackingId: "o1" });
    expect(called()).toEqual(["inventory-reserve", "stripe-charge", "ship-package"]);
  });

  test("6 undoes its steps in reverse when shipping fails", async () => {
    const run = await start("order-fulfillment-saga", { orderId: "lost" });
    await run.decide("charge");
    expect(await run.end()).toMatchObject({
      error: { code: "no_carrier" },
      metadata: { compensation: { undone: ["charge", "reserve"] } },
    });
    expect(calls.slice(3)).toEqual([
      ["stripe-refund", { chargeId: "charged lost" }],
      ["inventory-release", { reservationId: "held lost" }],
    ]);
  });

  test.each(["failed", "cancelled"])("6 only releases the stock when it has %s at the charge", async (status) => {
    const run = await start("order-fulfillment-saga", { orderId: "o2" });
    await run.gate("charge");
    await (status === "failed" ? run.decide("charge", reject) : client.cancel(run.runId));
    expect((await run.end()).status).toBe(status);
    expect(called()).toEqual(["inventory-reserve", "inventory-release"]);
  });

  test("7 routes decisions to its items, and gives their outputs in the one list that it declares", async () => {
    const run = await start("bulk-lead-triage", { emails: ["big@example.org", "small@example.org"] });
    await run.decide("triage-each[1]/triage/smb-email");
    await run.decide("triage-each[0]/triage/assign-ae");
    expect((await run.end()).output).toEqual({
      results: [{ ownerId: "owner of big@example.org" }, { sentTo: "small@example.org" }],
    });
  });

  test("8 refines until the score is enough, and fails at its limit", async () => {
    expect((await finish("iterative-copy-refinement", { brief: "good" })).output).toEqual({
      score: 0.8,
      feedback: "good!!!",
    });
    expect(calls[0]).toStrictEqual(["copy-generate", { brief: "good" }]);
    calls.splice(0);
    expect((await finish("iterative-copy-refinement", { brief: "poor" })).error.code).toBe("max_iterations");
    expect(calls).toHaveLength(10);
  });

  test("9 calls 3, and then 4 with its gates", async () => {
    const run = await start("customer-renewal", { customerId: "c1", customerEmail: "a@example.org" });
    await run.decide("send-contract/legal-review", { ...legal, ...reject });
    await run.decide("send-contract/legal-review~2", legal);
    await run.decide("send-contract/send");
    expect((await run.end()).output).toMatchObject({ fileId: "draft of annual-renewal" });
    expect(called()).toContain("merge-objects");
  });

  test("10 and 11 are refused, with what to write instead", async () => {
    const error = await createWorker({ paths: [stubs, example(10), example(11)] }).catch((thrown) => thrown);
    expect(error.message.split("\n").slice(1)).toEqual(
      [
        /10-.*:34:5: steps\[0\].tool: AIP-15 forbids .* write its id here/,
        /11-.*:23:1: runtime: Perdure cannot provide a sandbox/,
        /11-.*steps\[0\].tool: AIP-15 forbids/,
        /11-.*steps\[1\].tool: AIP-15 forbids/,
      ].map((line) => expect.stringMatching(line)),
    );
  });

  test("10 runs with its files once it names a tool", async () => {
    const cwd = folderWith({ "drafts/input.md": "The draft." });
    expect((await finish("report-writer", { title: "Q3" }, { cwd })).output).toMatchObject({ success: true });
    const [report = ""] = readdirSync(join(cwd, "reports"));
    expect(report).toMatch(/^report-writer-\d{4}-\d\d-\d\d\.md$/);
    expect(readFileSync(join(cwd, "reports", report), "utf8")).toBe("# Q3\nThe draft.");
    expect(existsSync(calls[0]![1]._workflowFsRoot)).toBe(false);
  });

  test("12 maps its items, and gives its result", async () => {
    const { output } = await finish("listing-search-report", { query: "bikes", recipient: "ana" });
    expect(output).toEqual({ count: 3, reportPath: "BCD.pdf", delivery: { id: "ana" } });
  });

  test("project also serves a manifest that calls a module's workflow", async () => {
    expect((await finish("sample", { n: 21 })).output).toBe(42);
  });
});

describe.skipIf(!existsSync(examples))("on virtual time, AIP-15's example", () => {
  const DAY = 86_400_000;

  test("4 escalates once its second review has waited a day", async () => {
    const run = await testRun(await loadWorkflow("contract-send", [stubs, example(4)]), {
      input: { customerId: "c1", productSku: "gold" },
      gates: { "legal-review": [{ approved: false, role: "legal", afterMs: 1_000 }, "timeout"] },
    });
    expect(run.calls.at(-1)).toMatchObject({ tool: "notify-founder", atMs: DAY + 1_000 });
    expect(run.output).toEqual({ notified: true });
  });

  test("5 ends after thirty days with no payment, by the run's own limit", async () => {
    const run = await testRun(await loadWorkflow("onboarding-after-payment", [stubs, example(5)]), {
      input: { customerId: "c1", email: "a@example.org" },
      gates: { welcome: { approved: true, afterMs: 1_000 }, "wait-payment": "timeout" },
    });
    expect([run.error?.code, run.elapsedMs]).toEqual(["timeout", 30 * DAY]);
  });

  test("6 releases the stock when nobody approves the charge in the default ten minutes", async () => {
    const run = await testRun(await loadWorkflow("order-fulfillment-saga", [stubs, example(6)]), {
      input: { orderId: "o1" },
      gates: { charge: "timeout" },
    });
    expect(run.error?.code).toBe("timeout");
    expect(run.calls.at(-1)).toMatchObject({ tool: "inventory-release", atMs: 600_000 });
  });
});
