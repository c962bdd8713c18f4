// Finds the programs that tests need, and installs those that are missing. A first call can take minutes.
import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { findTemporal } from "../../worker/embedded/find-temporal.js";
import { cacheFolder, findOnPath, installFromCondaForge, runProgram } from "../../worker/embedded/programs.js";

/** The path of `temporal`. Tests depend on package registries alone, so the official download is left out. */
export const ensureTemporal = () => findTemporal({ downloadUrl: false });

/** The path of `docker-compose`, which needs no Docker engine to check a file. */
export const ensureDockerCompose = () => ensureProgram("docker-compose", "docker-compose");

/** The path of SeaweedFS's `weed`, an S3 server. */
export const ensureWeed = () => ensureProgram("weed", "seaweedfs");

/** The folder that holds `initdb`, `postgres` and `pg_ctl`. They refuse to run as root. */
export async function ensurePostgres() {
  const debian = "/usr/lib/postgresql";
  const versions = existsSync(debian) ? readdirSync(debian).sort((a, b) => Number(b) - Number(a)) : [];
  const installed = versions.map((version) => join(debian, version, "bin", "initdb")).find(existsSync);
  return dirname(installed ?? (await ensureProgram("initdb", "postgresql")));
}

/** The path of Chromium or Chrome: `CHROMIUM_PATH`, one that is installed, or Debian's. */
export async function ensureChromium() {
  const find = () =>
    [
      process.env.CHROMIUM_PATH,
      ...["chromium", "chromium-browser", "google-chrome"].map((name) => findOnPath(name)),
      "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    ].find((path) => path && existsSync(path));

  if (!find() && process.getuid?.() === 0 && findOnPath("apt-get")) {
    const env = { ...process.env, DEBIAN_FRONTEND: "noninteractive" };
    await runProgram("apt-get", ["update"], env);
    const install = ["install", "-y", "--no-install-recommends", "chromium", "fonts-liberation"];
    await runProgram("apt-get", ["-o", "DPkg::Lock::Timeout=300", ...install], env);
  }
  const path = find();
  if (path) return path;
  throw new Error("This test needs Chromium. Install it (`sudo apt-get install chromium`), or set CHROMIUM_PATH.");
}

/** The path of `command`: on PATH, or from conda-forge's package `name`, which is installed once in the user's cache. */
async function ensureProgram(command: string, name: string) {
  const link = join(cacheFolder(), "test-programs", name);
  const cached = join(link, "bin", command);
  const present = findOnPath(command) ?? (existsSync(cached) ? cached : undefined);
  if (present) return present;

  // An environment cannot be moved, so a link publishes it once it is whole. Of two at once, the first link wins.
  mkdirSync(dirname(link), { recursive: true });
  const scratch = mkdtempSync(`${link}-`);
  try {
    await installFromCondaForge(name, join(scratch, "env"));
    symlinkSync(join(scratch, "env"), link);
  } catch (cause) {
    rmSync(scratch, { recursive: true, force: true });
    if (existsSync(cached)) return cached;
    const remedy = `Put it on PATH, or install micromamba, which gets ${name} from conda-forge`;
    throw new Error(`This test needs \`${command}\`. ${remedy}. (${(cause as Error).message})`, { cause });
  }
  return cached;
}
