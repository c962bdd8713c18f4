// Runs seeded workflows while their workers and their server are killed. docs/crashes.md says what is checked.
import { randomInt } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Command, InvalidArgumentError } from "commander";
import { byCall, findViolations } from "./checks.mjs";
import { runChaos } from "./run-chaos.mjs";

const wholeNumber = (least, most) => (text) => {
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
  throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`);
};

const { kills, seed = randomInt(1_000_000) } = new Command("npm run chaos --")
  .option("--kills <count>", "how many processes to kill", wholeNumber(1, 10_000), 200)
  .option("--seed <number>", "decides the workflows and the order of kills (default: random)", wholeNumber(0, 2 ** 32))
  .parse()
  .opts();

const folder = mkdtempSync(join(tmpdir(), "perdure-chaos-"));
const startedAt = Date.now();
const seconds = () => Math.round((Date.now() - startedAt) / 1_000);
const progress = (done) => done % 20 === 0 && console.log(`${done} kills after ${seconds()} s`);
console.log(`Seed ${seed}, ${kills} kills, in ${folder}`);

const evidence = await runChaos({ seed, kills, folder, progress });
const violations = findViolations(evidence);
const { runs } = evidence;
const calls = runs.flatMap(({ executions }) => byCall(executions));
const ended = (status) => `${runs.filter(({ ending }) => ending?.status === status).length} ${status}`;
const summary = {
  Kills: `${evidence.kills.worker} of workers, ${evidence.kills.server} of the server`,
  Runs: `${runs.length}: ${["succeeded", "failed", "cancelled"].map(ended).join(", ")}`,
  "Tool calls": `${calls.length}, in ${calls.flat().length} executions`,
  "Model calls": runs.flatMap(({ recorded }) => recorded.filter(({ generation }) => generation)).length,
  "Unknown outcomes": `${runs.flatMap(({ approvals }) => approvals).length} approved`,
  Time: `${seconds()} s`,
  Violations: violations.length,
};
for (const { check, detail } of violations) console.log(`${check}: ${detail}`);
for (const [name, value] of Object.entries(summary)) console.log(`${name.padEnd(18)}${value}`);

if (violations.length === 0) rmSync(folder, { recursive: true });
else console.log(`The server's database and the workers' logs are kept in ${folder}`);
process.exitCode = violations.length === 0 ? 0 : 1;
