// Builds a release from its commit, has it write a home, and keeps that home as <version>.tar.gz beside this file:
//   unshare --uts --map-root-user sh -c 'hostname recorder && node test/homes/record.mjs <commit>'
// Temporal writes the host's name into its database, and stacks name folders, hence that name and the fixed folder.
// Then add the release to homes.test.ts. A home that has been kept is never recorded again.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { homedir, hostname } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { Connection } from "@temporalio/client";
import { config, variablesOf } from "./settings.mjs";

const [commit] = process.argv.slice(2);
assert(commit && hostname() === "recorder", "Run this script as its first lines say.");

const release = `/tmp/perdure-${commit}`;
const folder = join(release, "project");
const checkout = join(import.meta.dirname, "../..");
const output = (command, args, options) => execFileSync(command, args, { maxBuffer: 2 ** 30, ...options });

mkdirSync(release, { recursive: true });
output("tar", ["-x", "-C", release], { input: output("git", ["archive", commit], { cwd: checkout }) });
output(process.execPath, ["scripts/setup.mjs"], { cwd: release });

rmSync(folder, { recursive: true, force: true });
mkdirSync(folder);
copyFileSync(join(import.meta.dirname, "workflows.mjs"), join(folder, "workflows.mjs"));
writeFileSync(join(folder, "perdure.config.mjs"), `export default ${JSON.stringify(config)};\n`);
process.chdir(folder);

const { createFileStepCache, runWorkflow } = await import(join(release, "dist/index.js"));
const { createClient } = await import(join(release, "dist/client/index.js"));
const { scriptedModel } = await import(join(release, "dist/testing/index.js"));

const model = await scriptedModel(({ prompt }) => ({
  ...(prompt === "refund"
    ? { toolCalls: [{ name: "pay", input: { label: "pay", value: "12 dollars" } }] }
    : { text: `The release's reply to ${prompt}.` }),
  usage: { output: 1000 },
}));
for (const name of Object.keys(process.env))
  if (/^(TEMPORAL_|PERDURE_(?!TEMPORAL_CLI))/.test(name)) delete process.env[name];
Object.assign(process.env, model.env, variablesOf(folder), {
  TEMPORAL_CONFIG_FILE: join(checkout, "test/support/no-profiles.toml"),
});
const runningFile = "home/server/running.json";

async function until(holds) {
  for (const deadline = Date.now() + 180_000; !(await holds()); await sleep(100))
    assert(Date.now() < deadline, `gave up waiting for ${holds}`);
}

/** Does `work` while the release's worker runs on the embedded server, and then stops both as a user would. */
async function serving(work) {
  const main = join(release, "dist/cli/main.js");
  const worker = spawn(process.execPath, [main, "worker", "workflows.mjs"], { stdio: "inherit" });
  const exited = once(worker, "exit");
  try {
    await until(() => existsSync(runningFile));
    await work(JSON.parse(readFileSync(runningFile, "utf8")));
  } finally {
    worker.kill("SIGTERM");
    await exited;
  }
  await until(() => !existsSync(runningFile));
}

// After the usual 30 days the server would remove the closed runs. It reads this setting when it next starts.
await serving(async ({ address }) => {
  const connection = await Connection.connect({ address });
  const workflowExecutionRetentionTtl = { seconds: 100 * 365 * 86_400 };
  await connection.workflowService.updateNamespace({ namespace: "default", config: { workflowExecutionRetentionTtl } });
  await connection.close();
});

await serving(async () => {
  const client = createClient();
  const start = (id, input, options) => client.start(id, input, { id, ...options });
  const parked = (id, gates) =>
    until(async () => {
      const { status, error, metadata } = await client.status(id);
      assert.notEqual(status, "failed", error.message);
      return metadata.parked && metadata.pending.length === gates;
    });

  await start("nested", { text: "handed".repeat(10_000), since: new Date(5) });
  await start("capped", null, { maxTotalCostUsd: 0.15 });
  await start("saga");
  await start("failed");
  await start("cached", ["a", "b"], { cacheKey: "nightly" });
  await Promise.all([parked("nested", 2), parked("capped", 1), parked("saga", 1), parked("failed", 1)]);
  await client.approve("failed", { approved: true, who: "ada" });
  assert.equal((await client.result("failed")).error.code, "no_carrier");
  assert.equal((await client.result("cached")).status, "succeeded");
  await until(async () => (await client.list({ status: "approval_required" })).runs.length === 3);
  await client.close();
});

const { cached } = await import(join(folder, "workflows.mjs"));
await runWorkflow({ workflow: cached, input: ["a", "b"], cache: createFileStepCache("kept"), cacheKey: "nightly" });
await model.close();

// What is left out is about this machine's ports and processes, or is compiled again.
const kept = ["home/server/database", "home/storage", "home/step-cache", "perdure.config.mjs", "calls.jsonl"];
const archive = output("tar", ["-c", "--numeric-owner", "--owner=0", "--group=0", "--exclude=*-shm", ...kept]);
for (const path of [checkout, `${homedir()}/`]) assert(!archive.includes(path), `the home names ${path}`);

const { version } = JSON.parse(readFileSync(join(release, "package.json"), "utf8"));
writeFileSync(join(import.meta.dirname, `${version}.tar.gz`), gzipSync(archive, { level: 9 }), { flag: "wx" });
rmSync(release, { recursive: true });
console.log(`Recorded the home of ${version}.`);
