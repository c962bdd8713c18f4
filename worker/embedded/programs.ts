import { execFile } from "node:child_process";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { searchPath } from "../../activities/programs/locate-program.js";

const INSTALL_TIMEOUT_MS = 10 * 60_000;

export const executableName = (name: string): string => (process.platform === "win32" ? `${name}.exe` : name);

export function findOnPath(name: string, env = process.env): string | undefined {
  return searchPath(executableName(name), env.PATH);
}

/** Returns the cache folder. There is one for each user, so that a program is fetched once for all their projects. */
export function cacheFolder(env = process.env): string {
  if (env.XDG_CACHE_HOME) return resolve(env.XDG_CACHE_HOME, "perdure");
  if (process.platform === "darwin") return join(homedir(), "Library", "Caches", "perdure");
  if (process.platform === "win32" && env.LOCALAPPDATA) return join(env.LOCALAPPDATA, "perdure", "cache");
  return join(homedir(), ".cache", "perdure");
}

/** Runs a program to its end, and returns its output. If it fails, the error holds the last line that it printed. */
export async function runProgram(program: string, args: string[], env = process.env): Promise<string> {
  try {
    return (await promisify(execFile)(program, args, { env, timeout: INSTALL_TIMEOUT_MS, maxBuffer: 2 ** 26 })).stdout;
  } catch (cause) {
    const { stderr, message } = cause as Error & { stderr?: string };
    throw new Error(`${program} failed: ${(stderr?.trim() || message.trim()).split("\n").at(-1)}`, { cause });
  }
}

/** Installs a package of conda-forge, and of no other channel, as a new environment at `prefix`. */
export async function installFromCondaForge(name: string, prefix: string, env = process.env): Promise<void> {
  const conda = ["micromamba", "mamba", "conda"].map((candidate) => findOnPath(candidate, env)).find(Boolean);
  if (!conda) throw new Error("none of micromamba, mamba and conda is on PATH");
  await runProgram(conda, ["create", "-y", "-q", "-p", prefix, "--override-channels", "-c", "conda-forge", name], env);
}
