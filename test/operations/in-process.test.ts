import { defineWorkflow, type Workflow } from "perdure";
import { testRun } from "perdure/testing";
import { describe, expect, test } from "vitest";
import { parseSince } from "../../dist/cli/run-filter.js";
import { indexEntries } from "../../dist/contracts/tags.js";
import { saga, tagged, timed, work } from "./workflows.js";

const gates = { gate: { approved: true } };
const linesOf = ({ calls }: { calls: any[] }) => calls.map(({ input, atMs }) => `${input.line}@${atMs}`);

describe("tags", () => {
  test("those given at the start beat the workflow's own, and an undefined one is absent", async () => {
    const input = { tags: { customer: "acme", plan: "free", none: undefined } };
    const { envelope } = await testRun(tagged, { input, tags: { plan: "pro", by: "cron" }, gates });
    expect(envelope.metadata.tags).toStrictEqual({ customer: "acme", plan: "pro", by: "cron" });
  });

  test("a selector reads those given at the start, in a child too, and cannot change them", async () => {
    const read = defineWorkflow({ id: "read", steps: [{ kind: "transform", id: "tags", compute: (b) => b.run.tags }] });
    const outer = defineWorkflow({
      id: "outer",
      tags: () => ({ own: "1" }),
      steps: [
        { kind: "transform", id: "change", compute: (b) => Object.assign(b.run.tags ?? {}, { tenant: "globex" }) },
        { kind: "subworkflow", id: "sub", workflow: read },
      ],
    });
    const { envelope } = await testRun(outer, { tags: { tenant: "acme" } });
    expect([envelope.outputs.result, envelope.metadata.tags]).toEqual([
      { tenant: "acme" },
      { tenant: "acme", own: "1" },
    ]);
    expect((await testRun(outer)).envelope.outputs.result).toEqual({ $perdure: "undefined" });
  });

  const many = Object.fromEntries(Array.from({ length: 33 }, (_, n) => [`t${n}`, ""]));
  test.each([
    [{ customer: 7 }, 'the tag "customer" must be a string, not the number 7'],
    [{ customer: null }, 'the tag "customer" must be a string, not null'],
    [{ customer: "é".repeat(501) }, 'the tag "customer" is too long: it has 1002 bytes, and may have 1000'],
    [{ "": "x" }, 'the tag "" needs a name of 1 to 200 bytes'],
    [many, "a run may have 32 tags, and these are 33"],
    [["a"], "an object of strings"],
  ])("a wrong one fails its run by name, whoever gives it: %#", async (tags: any, message) => {
    for (const options of [{ input: { tags } }, { tags }]) {
      const { error, envelope } = await testRun(tagged, options);
      expect(error).toMatchObject({ code: "input_invalid", message: expect.stringContaining(message) });
      expect(envelope.steps).toEqual([]);
    }
  });

  test("the index holds a plain tag as it is, and the most tags fit in a search attribute", () => {
    const [plain, odd] = indexEntries({ customer: "acme-1", "a=b": "c" });
    expect([plain, odd]).toEqual(["customer=acme-1", expect.stringMatching(/^#[0-9a-f]{16}$/)]);
    for (const size of [56, 57, 1_000]) {
      const tags = Object.fromEntries(Array.from({ length: 32 }, (_, n) => [`t${n + 10}`, "x".repeat(size)]));
      expect(JSON.stringify(indexEntries(tags)).length).toBeLessThanOrEqual(2_048);
    }
  });
});

test.each([
  [{ priority: 0 }, '"priority" must be an integer from 1 to 5'],
  [{ fairnessKey: "é".repeat(33) }, '"fairnessKey" must be a string of 1 to 64 bytes'],
  [{ budget: { key: "k" } }, '"budget.usd" is missing'],
  [{ onCap: { ask: "ada" } }, '"onCap.ask" must be an array'],
])("the run option %j is refused", async (options: any, message) => {
  expect((await testRun(timed, options)).error?.message).toContain(message);
});

test("a budget's period may be null, as other SDKs write a field that is not set", async () => {
  expect((await testRun(timed, { budget: { key: "k", usd: 1, per: null as any } })).error).toBeUndefined();
});

describe("a pause", () => {
  test("lets a sleep end, and holds the next step of a child until it is over", async () => {
    const run = await testRun(timed, { pause: { afterMs: 500, untilMs: 9_000 } });
    expect(linesOf(run)).toEqual(["a@0", "b@9000", "c@9000"]);
  });

  test("from the start holds the first step", async () => {
    expect(linesOf(await testRun(timed, { pause: { afterMs: 0, untilMs: 50 } }))).toEqual(["a@50", "b@1050", "c@1050"]);
  });

  test("ends with a cancellation, whose compensation and finally run, and no other step", async () => {
    const gates = { gate: { approved: true, afterMs: 200 } };
    const run = await testRun(saga, { gates, pause: { afterMs: 100 }, cancelAfterMs: 900 });
    expect(run.envelope).toMatchObject({ status: "cancelled", status_detail: "" });
    expect(linesOf(run)).toEqual(["book@0", "refund@900", "clean@900"]);
  });

  test("holds the compensation of a run that times out meanwhile", async () => {
    const gates = { gate: { approved: true, afterMs: 5_000 } };
    const run = await testRun({ ...saga, timeoutMs: 300 } as Workflow, {
      gates,
      pause: { afterMs: 100, untilMs: 900 },
    });
    expect(run.error?.code).toBe("timeout");
    expect(linesOf(run)).toEqual(["book@0", "refund@900", "clean@900"]);
  });

  test("holds an agent's next model call", async () => {
    const wait = defineWorkflow({
      id: "wait",
      description: "Waits.",
      inputSchema: work.inputSchema,
      steps: [{ kind: "sleep", id: "nap", durationMs: 1_000 }],
    });
    const agent: any = {
      kind: "agent",
      id: "lead",
      adapter: "anthropic/claude-haiku-4-5",
      prompt: "Go",
      tools: [{ workflow: wait }],
    };
    const model = [{ toolCalls: [{ name: "wait", input: {} }] }, "Done."];
    const workflow = defineWorkflow({ id: "asks", steps: [agent] });
    const held = await testRun(workflow, { model, pause: { afterMs: 500 }, cancelAfterMs: 9_000 });
    expect([held.requests.length, held.envelope.status]).toEqual([1, "cancelled"]);
    const freed = await testRun(workflow, { model, pause: { afterMs: 500, untilMs: 9_000 } });
    expect([freed.requests.length, freed.envelope.status, freed.elapsedMs]).toEqual([2, "succeeded", 9_000]);
  });

  test("that would never end is a mistake in the test", async () => {
    await expect(testRun(timed, { pause: { afterMs: 5 } })).rejects.toThrow("the pause would never end");
  });
});

test("--since takes an age or a time", () => {
  const before = Date.now();
  const reached = parseSince("1.5h").getTime() + 5_400_000;
  expect(reached >= before && reached <= Date.now()).toBe(true);
  expect(parseSince("2030-01-31T09:00Z")).toEqual(new Date(Date.UTC(2030, 0, 31, 9)));
  expect(parseSince("2030-01-31")).toEqual(new Date(2030, 0, 31));
  expect(parseSince("2030-01-31 09:30:05")).toEqual(new Date(2030, 0, 31, 9, 30, 5));
  for (const text of ["", "2", "yesterday", "2030-02-30", "2030-13-01", "-2h"])
    expect(() => parseSince(text)).toThrow("Give an age");
});
