// @module-tag temporal
// @module-tag ps
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import {
  avoidDefaultPorts,
  eventually,
  processesNaming,
  runPerdure,
  scratchFolder,
  startPerdure,
} from "./processes.js";

test("a run survives restarts of the embedded server, mid-run and parked, and no finished tool runs twice", async () => {
  const cwd = scratchFolder();
  await avoidDefaultPorts(join(cwd, ".perdure"));
  const run = ["run", join(import.meta.dirname, "fixtures/ledger.ts"), "--id", "survivor", "--json"];
  run.push("--input", JSON.stringify({ folder: cwd }));
  const calls = () => readFileSync(join(cwd, "ledger"), "utf8").trim().split("\n");
  const servers = () => processesNaming(join(cwd, ".perdure", "server", "database"));
  for (const name of ["a", "c"]) writeFileSync(join(cwd, `hold-${name}`), "");

  // The server is killed under a living worker, while `a` is in flight.
  const first = startPerdure(run, { cwd });
  await eventually(() => expect(calls(), first.output.stderr).toEqual(["first", "a"]));
  const [killed] = servers();
  process.kill(killed!, "SIGKILL");
  await eventually(() => expect(servers().filter((pid) => pid !== killed)).toHaveLength(1));
  rmSync(join(cwd, "hold-a"));

  // Then the worker is killed, while `c` is in flight, and the server stops with its last user.
  await eventually(() => expect(calls(), first.output.stderr).toContain("c"));
  await first.kill();
  await eventually(() => expect(servers()).toEqual([]));
  rmSync(join(cwd, "hold-c"));

  const parked = await runPerdure(run, { cwd });
  expect(parked.code, parked.stderr).toBe(3);
  expect(JSON.parse(parked.stdout).status).toBe("approval_required");
  expect(servers()).toEqual([]);

  // The decision waits in the database, through one more restart, for a worker.
  const approved = await runPerdure(["approve", "survivor", "--who", "legal"], { cwd });
  expect(approved.code, approved.stderr).toBe(0);
  expect(servers()).toEqual([]);

  const finished = await runPerdure(run, { cwd });
  expect(finished.code, finished.stderr).toBe(0);
  expect(JSON.parse(finished.stdout).outputs.result).toEqual(["first", "a", "b", "c", "legal", "last"]);
  // Only calls that were in flight repeat. `a` does if the server took longer to return than its heartbeats allow.
  expect(calls().join(" ")).toMatch(/^first a (a )?b c c last$/);
}, 180_000);
