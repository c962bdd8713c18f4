import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import pg from "pg";
import { afterAll } from "vitest";
import { ensurePostgres } from "../support/programs.js";
import { until } from "../support/until.js";

/** A PostgreSQL server for one test file. It listens only on a socket in its own folder. */
export async function startPostgres() {
  const bin = await ensurePostgres();
  const folder = mkdtempSync(join(tmpdir(), "perdure-pg-"));
  const id = (flag: string) => Number(execFileSync("id", [flag, "nobody"]));
  const user = process.getuid?.() === 0 ? { uid: id("-u"), gid: id("-g") } : undefined;
  if (user) chownSync(folder, user.uid, user.gid);
  const options = { ...user, cwd: folder };
  const data = join(folder, "data");
  const init = ["-D", data, "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"];
  await promisify(execFile)(join(bin, "initdb"), init, options);
  const flags = ["-D", data, "-k", folder, "-h", "", "-p", "5432", "-F"];
  const server = spawn(join(bin, "postgres"), flags, { ...options, stdio: "ignore" });
  const exited = once(server, "exit");

  const pool = new pg.Pool({ host: folder, port: 5432, user: "test", database: "postgres" });
  pool.on("error", () => {});
  afterAll(async () => {
    await pool.end();
    server.kill("SIGINT");
    await exited;
    rmSync(folder, { recursive: true, force: true });
  });
  await until(() => pool.query("SELECT 1").catch(() => undefined));
  return { pool, socketFolder: folder };
}
