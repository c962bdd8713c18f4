import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { freePorts, LOOPBACK } from "../../worker/embedded/ports.js";
import { programPath } from "./programs.js";
import { until } from "./until.js";

/** Starts a PostgreSQL server with its data in a scratch folder. `url` names no database. */
export async function startPostgres(initdb = programPath("postgres")) {
  const bin = dirname(initdb);
  const folder = mkdtempSync(join(tmpdir(), "perdure-pg-"));
  // It refuses to run as root.
  const id = (flag: string) => Number(execFileSync("id", [flag, "nobody"]));
  const user = process.getuid?.() === 0 ? { uid: id("-u"), gid: id("-g") } : undefined;
  if (user) chownSync(folder, user.uid, user.gid);
  const options = { ...user, cwd: folder };
  const run = (program: string, ...args: string[]) => promisify(execFile)(join(bin, program), args, options);

  const data = join(folder, "data");
  await run("initdb", "-D", data, "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync");
  const { port } = await freePorts({ port: [] });
  const address = ["-h", LOOPBACK, "-p", String(port)];
  const server = spawn(join(bin, "postgres"), ["-D", data, "-k", "", ...address], { ...options, stdio: "ignore" });
  const exited = once(server, "exit");
  await until(() => {
    if (server.exitCode !== null) throw new Error(`PostgreSQL exited with ${server.exitCode}`);
    return run("pg_isready", "-U", "test", ...address).catch(() => undefined);
  });
  return {
    url: `postgresql://test@${LOOPBACK}:${port}`,
    async stop() {
      server.kill("SIGINT");
      await exited;
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
