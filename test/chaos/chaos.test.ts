// @module-tag temporal
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { findViolations, mutationsOf } from "./checks.mjs";
import { EVERY_FAULT } from "./faults.mjs";
import { runChaos } from "./run-chaos.mjs";

const folder = mkdtempSync(join(tmpdir(), "perdure-chaos-"));
afterAll(() => rmSync(folder, { recursive: true, force: true }));

let evidence: any;
beforeAll(async () => {
  evidence = await runChaos({ seed: 2, count: EVERY_FAULT.length, folder });
}, 400_000);

test("runs of every kind end as they do in-process, through faults of every kind", () => {
  expect(findViolations(evidence)).toEqual([]);
  expect(new Set(Object.keys(evidence.faults))).toEqual(new Set(EVERY_FAULT));
  const kinds = JSON.stringify(evidence.runs.map(({ shape }: any) => shape)).match(/"kind":"\w+"/g);
  expect(new Set(kinds).size).toBe(32);
  expect(new Set(evidence.runs.map(({ ending }: any) => ending.status)).size).toBe(4);
  expect(evidence.runs.some(({ recorded }: any) => recorded.some(({ selectors }: any) => selectors))).toBe(true);
  const loop = evidence.runs.find(({ id }: any) => id === "event-loop");
  expect(loop.ending.output.taken).toBe(evidence.events);
  expect(loop.recorded).toContainEqual({ continued: "event-loop" });
  expect(evidence.runs.some(({ upgrades }: any) => upgrades > 0)).toBe(true);
  // The kills did cut calls short.
  expect(evidence.runs.flatMap(({ approvals }: any) => approvals)).not.toEqual([]);
});

const first = ({ runs }: any) => runs.find(({ executions }: any) => executions.length > 0);
const repeated = ({ runs }: any) => runs.find((run: any) => mutationsOf(run).some(({ call }: any) => call.length > 1));
const spender = ({ runs }: any) => runs.find(({ shape, bill }: any) => shape.id === "spending" && bill > 0);

/** Has the attempt that was given up begin only as its repeat does. */
function wakeLate(forged: any) {
  const { call } = mutationsOf(repeated(forged)).find(({ call }: any) => call.length > 1) as any;
  call[0].at = call[1].at;
}

function startTogether({ runs }: any) {
  for (const { executions } of runs) for (const execution of executions) execution.at = 0;
}

test.for<[string, (forged: any) => unknown]>([
  ["wrong output", (forged) => Object.assign(first(forged).ending, { output: "other" })],
  ["stuck run", (forged) => delete first(forged).ending],
  ["wrong calls", (forged) => first(forged).expected.executions.splice(0)],
  ["recorded step run again", (forged) => Object.assign(first(forged).executions[0], { at: Date.now() })],
  ["recorded step run again", (forged) => first(forged).recorded.splice(0)],
  ["mutation repeated without approval", (forged) => repeated(forged).approvals.splice(0)],
  ["mutation begun after it was given up", wakeLate],
  ["budget passed", (forged) => Object.assign(spender(forged), { bill: 0.11 })],
  ["concurrency passed", startTogether],
  ["written to the mount point", (forged) => forged.onMountPoint.push("values")],
  ["worker died by itself", (forged) => forged.crashes.push("worker 1 exited with 1")],
])("the check for a %s fails on evidence that was tampered with (%#)", ([check, tamper]) => {
  const forged = structuredClone(evidence);
  tamper(forged);
  expect(findViolations(forged).map((violation: any) => violation.check)).toContain(check);
});
