// @module-tag temporal
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { byCall, findViolations } from "./checks.mjs";
import { runChaos } from "./run-chaos.mjs";

const folder = mkdtempSync(join(tmpdir(), "perdure-chaos-"));
afterAll(() => rmSync(folder, { recursive: true, force: true }));

let evidence: any;
beforeAll(async () => {
  evidence = await runChaos({ seed: 2, kills: 8, folder });
}, 400_000);

test("runs of every kind end as they do in-process, through kills of workers and of the server", () => {
  expect(findViolations(evidence)).toEqual([]);
  expect(evidence.kills).toEqual({ server: 1, worker: 7 });
  const kinds = JSON.stringify(evidence.runs.map(({ shape }: any) => shape)).match(/"kind":"\w+"/g);
  expect(new Set(kinds).size).toBe(21);
  expect(new Set(evidence.runs.map(({ ending }: any) => ending.status)).size).toBe(3);
  // The kills did cut calls short.
  expect(evidence.runs.flatMap(({ approvals }: any) => approvals)).not.toEqual([]);
});

const first = ({ runs }: any) => runs.find(({ executions }: any) => executions.length > 0);
const repeated = ({ runs }: any) =>
  runs.find(({ executions }: any) =>
    byCall(executions).some((call: any[]) => call.length > 1 && call[0].tool === "chaos.charge"),
  );

test.for<[string, (forged: any) => unknown]>([
  ["wrong output", (forged) => Object.assign(first(forged).ending, { output: "other" })],
  ["stuck run", (forged) => delete first(forged).ending],
  ["wrong calls", (forged) => first(forged).expected.executions.splice(0)],
  ["recorded step run again", (forged) => Object.assign(first(forged).executions[0], { at: Date.now() })],
  ["recorded step run again", (forged) => first(forged).recorded.splice(0)],
  ["mutation repeated without approval", (forged) => repeated(forged).approvals.splice(0)],
  ["worker died by itself", (forged) => forged.crashes.push("worker 1 exited with 1")],
])("the check for a %s fails on evidence that was tampered with (%#)", ([check, tamper]) => {
  const forged = structuredClone(evidence);
  tamper(forged);
  expect(findViolations(forged).map((violation: any) => violation.check)).toContain(check);
});
