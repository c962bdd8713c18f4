import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { backtest } from "perdure/testing";
import { expect, onTestFinished, test } from "vitest";
import * as corpus from "../histories/workflows.mjs";

const recorded = (name: string) => join(import.meta.dirname, "../histories", name);
const workflows: any[] = [corpus.calls, corpus.gates, corpus.undone];

const verdictsOf = async (options: Parameters<typeof backtest>[0]) =>
  Object.fromEntries((await backtest(options)).runs.map(({ run_id, verdict, reason }) => [run_id, reason ?? verdict]));

const allSame = { approved: "same", calls: "same", cancelled: "same", undone: "same" };

function copyOf(release: string) {
  const folder = mkdtempSync(join(tmpdir(), "perdure-saved-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  cpSync(recorded(release), folder, { recursive: true });
  return {
    folder,
    fileOf: (start: string) => join(folder, readdirSync(folder).find((name) => name.startsWith(start))!),
  };
}

test("the runs of 0.1.0 are the same under their own code, the failed and the cancelled one too", async () => {
  expect(await verdictsOf({ paths: [recorded("workflows.mjs")], histories: recorded("0.1.0") })).toEqual(allSame);
});

test("a run that has taken a checkpoint, and one with a race, a queue and a thread, are the same", async () => {
  // The corpus has a step that only takes time.
  const steps = corpus.continued.steps.map((step: any) =>
    step.id === "slow" ? { ...step, compute: () => "timed-out" } : step,
  );
  const all = [...workflows, { ...corpus.continued, steps }, corpus.tenant];
  const verdicts = await verdictsOf({ workflows: all, histories: recorded("0.2.0") });
  expect(verdicts).toEqual({ ...allSame, continued: "same", tenant: "same", upgraded: "same" });
});

test("the report says what an old run did not record", async () => {
  const [each, paid] = corpus.gates.steps as any[];
  const drawn = { kind: "transform", id: "drawn", compute: () => Date.now() + Math.random() };
  const gates = { id: "gates", steps: [drawn, each, { ...paid, on: ["settled"] }] };
  const { runs } = await backtest({ workflows: [gates as any], histories: recorded("0.1.0"), runs: ["approved"] });
  expect(runs).toMatchObject([{ verdict: "diverged", step: "paid", reason: "its input differs" }]);
  expect(runs[0]?.unrecorded).toEqual([
    "its selectors' random numbers",
    "the time that a selector reads",
    "more than a hash of the input that differs",
  ]);
});

test("a history that is missing or damaged makes its run unreadable, and no other", async () => {
  const { folder, fileOf } = copyOf("0.1.0");
  rmSync(fileOf("approved_each"));
  rmSync(join(folder, "storage"), { recursive: true });
  writeFileSync(join(folder, "notes.json"), "{");
  writeFileSync(join(folder, "._calls.json"), "\0");
  writeFileSync(fileOf("undone"), `\uFEFF${readFileSync(fileOf("undone"), "utf8").replaceAll("\n", "\r\n")}`);
  expect(await verdictsOf({ workflows, histories: folder })).toEqual({
    ...allSame,
    approved: "a history of one of its children has expired, or is missing",
    calls: expect.stringContaining("is not in storage"),
    "notes.json": expect.stringContaining("is not a history in Temporal's JSON"),
  });
});

test.for([
  [{ histories: "nowhere", workflows }, /no history found in nowhere/],
  [{ histories: recorded("0.1.0") }, /either "paths" or "workflows"/],
  [{ histories: recorded("0.1.0"), workflows, liveAgents: true }, /go together/],
  [{ histories: recorded("0.1.0"), workflows, last: 3 }, /"last"/],
] as const)("wrong options are refused: %#", async ([options, why]) => {
  await expect(backtest(options)).rejects.toThrow(why);
});
