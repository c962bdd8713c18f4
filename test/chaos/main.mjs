// Runs seeded workflows through faults of their workers, their server and their storage. docs/crashes.md says what is checked.
import { randomInt } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import { byCall, findViolations, mutationsOf } from "./checks.mjs";
import { EVERY_FAULT, KILLS } from "./faults.mjs";
import { runChaos } from "./run-chaos.mjs";
import { EVENT_LOOP } from "./shapes.mjs";

const wholeNumber = (least, most) => (text) => {
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
  throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`);
};

const {
  faults,
  kills,
  seed = randomInt(1_000_000),
} = new Command("npm run chaos --")
  .option("--faults <count>", "how many faults to inject, of every kind", wholeNumber(1, 10_000), 300)
  .addOption(
    new Option("--kills <count>", "inject only kills, and this many")
      .argParser(wholeNumber(1, 10_000))
      .conflicts("faults"),
  )
  .option("--seed <number>", "decides the workflows and the order of faults (default: random)", wholeNumber(0, 2 ** 32))
  .parse()
  .opts();

const [count, cards] = kills === undefined ? [faults, EVERY_FAULT] : [kills, KILLS];
const folder = mkdtempSync(join(tmpdir(), "perdure-chaos-"));
const startedAt = Date.now();
const seconds = () => Math.round((Date.now() - startedAt) / 1_000);
const progress = (done) => done % 20 === 0 && console.log(`${done} faults after ${seconds()} s`);
console.log(`Seed ${seed}, ${count} faults, in ${folder}`);

const evidence = await runChaos({ seed, count, cards, folder, progress });
const violations = findViolations(evidence);
const { runs } = evidence;
const calls = runs.flatMap(({ executions }) => byCall(executions));
const ended = (status) => `${runs.filter(({ ending }) => ending?.status === status).length} ${status}`;
const recorded = (what) => runs.flatMap((run) => run.recorded.filter((result) => what in result)).length;
const neverBegun = runs
  .flatMap(mutationsOf)
  .flatMap(({ call, approvedAt }) => approvedAt.filter((time) => call[0].at > time));
const loop = runs.find(({ shape }) => shape === EVENT_LOOP);
const counted = (counts) =>
  Object.entries(counts)
    .map(([what, times]) => `${what} ${times}`)
    .sort()
    .join(", ");
const summary = {
  Faults: counted(evidence.faults),
  Runs: `${runs.length}: ${["succeeded", "failed", "cancelled", "budget_exceeded"].map(ended).join(", ")}`,
  "Tool calls": `${calls.length}, in ${calls.flat().length} executions`,
  "Model calls": recorded("generation"),
  "Heavy selectors": `recorded in ${recorded("selectors")} workflows`,
  "Event loop": `${evidence.events} events, in ${loop.recorded.filter(({ continued }) => continued === loop.id).length + 1} histories`,
  "Unknown outcomes": `${runs.flatMap(({ approvals }) => approvals).length} approved, ${neverBegun.length} as never begun`,
  Upgrades: `${runs.reduce((sum, { upgrades }) => sum + upgrades, 0)} made. Attempts: ${counted(evidence.upgrades.outcomes)}`,
  Time: `${seconds()} s`,
  Violations: violations.length,
};
for (const { check, detail } of violations) console.log(`${check}: ${detail}`);
for (const [name, value] of Object.entries(summary)) console.log(`${name.padEnd(18)}${value}`);

if (violations.length === 0) rmSync(folder, { recursive: true });
else {
  writeFileSync(join(folder, "evidence.json"), JSON.stringify(evidence));
  console.log(`The evidence, the server's database and the workers' logs are kept in ${folder}`);
}
process.exitCode = violations.length === 0 ? 0 : 1;
