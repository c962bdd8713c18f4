import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { isExecutable } from "../../activities/programs/locate-program.js";
import { messageOf } from "../../contracts/errors.js";
import { downloadTemporal, officialDownloadUrl, TEMPORAL_CLI_VERSION } from "./download-temporal.js";
import { cacheFolder, executableName, findOnPath, installFromCondaForge, runProgram } from "./programs.js";

export interface FindTemporalOptions {
  env?: NodeJS.ProcessEnv;
  /** Where the archive is, with `checksums.txt` beside it, or `false` to leave the download out. */
  downloadUrl?: string | false;
  /** Called before each install, which may take a while. */
  onProgress?: (message: string) => void;
}

/** A way to get the binary. `install` works in the folder `scratch`, and returns the binary's path there. */
type Source = { name: string; install(scratch: string): Promise<string> };

/** The first server that lets a version be made current before its worker polls, as a deploy does. */
const OLDEST = { server: "1.29", cli: "1.5" };

/**
 * Says why a binary is too old, given what it prints for `--version`. The server's version decides, since some builds have
 * none of their own. One that names no server, such as a wrapper, is taken on trust.
 */
function tooOld(binary: string, output: string): string | undefined {
  const server = /\(server (\d+\.\d+[\d.]*)/i.exec(output)?.[1];
  if (server === undefined || server.localeCompare(OLDEST.server, "en", { numeric: true }) >= 0) return undefined;
  return `${binary} is too old: it has server ${server}, and Perdure needs ${OLDEST.server} or later (CLI ${OLDEST.cli})`;
}

/** Throws for a binary that does not run, or is too old. */
async function checkBinary(binary: string, env: NodeJS.ProcessEnv): Promise<void> {
  const problem = tooOld(binary, await runProgram(binary, ["--version"], env));
  if (problem !== undefined) throw new Error(problem);
}

/** The path of the `temporal` binary: from `PERDURE_TEMPORAL_CLI`, `PATH` or the cache, or else installed there. */
export async function findTemporal(options: FindTemporalOptions = {}): Promise<string> {
  const { env = process.env, downloadUrl = officialDownloadUrl(), onProgress } = options;
  if (env.PERDURE_TEMPORAL_CLI) return namedBinary(env.PERDURE_TEMPORAL_CLI, env);

  const cached = join(cacheFolder(env), `temporal-${TEMPORAL_CLI_VERSION}`, executableName("temporal"));
  const failures: string[] = [];
  for (const [place, binary] of [
    ["PATH", findOnPath("temporal", env)],
    ["the cache", cached],
  ]) {
    if (binary === undefined || !isExecutable(binary)) continue;
    try {
      await checkBinary(binary, env);
      return binary;
    } catch (error) {
      onProgress?.(`Passing over the \`temporal\` in ${place}: ${messageOf(error)}`);
      failures.push(`  ${place}: ${messageOf(error)}`);
    }
  }

  for (const source of sources(downloadUrl, env)) {
    onProgress?.(`Installing the Temporal CLI from ${source.name}…`);
    try {
      await install(source, cached, env);
      return cached;
    } catch (error) {
      failures.push(`  ${source.name}: ${messageOf(error)}`);
    }
  }
  throw new Error(
    [
      "No usable `temporal` command is on PATH, and none could be installed:",
      ...failures,
      "Install it (`brew install temporal`, or see https://docs.temporal.io/cli), set PERDURE_TEMPORAL_CLI to its path, " +
        "or set TEMPORAL_ADDRESS to a server that is already running.",
    ].join("\n"),
  );
}

async function namedBinary(setting: string, env: NodeJS.ProcessEnv): Promise<string> {
  const refuse = (problem: string): never => {
    throw new Error(
      `PERDURE_TEMPORAL_CLI is ${JSON.stringify(setting)}, ${problem}. ` +
        "Set it to the path of the `temporal` command, or unset it to have one found or installed.",
    );
  };
  const path =
    (isExecutable(setting) ? resolve(setting) : findOnPath(setting, env)) ?? refuse("which is not an executable file");
  // One that does not run says why when the server is started.
  const problem = tooOld(path, await runProgram(path, ["--version"], env).catch(() => ""));
  return problem === undefined ? path : refuse(`and ${problem}`);
}

function sources(downloadUrl: string | false, env: NodeJS.ProcessEnv): Source[] {
  const condaForge: Source = {
    name: "conda-forge",
    async install(scratch): Promise<string> {
      const prefix = join(scratch, "env");
      await installFromCondaForge("temporalio-cli", prefix, env);
      const candidates = ["bin", "Library/bin"].map((folder) => join(prefix, folder, executableName("temporal")));
      const binary = candidates.find(isExecutable);
      if (!binary) throw new Error("the package temporalio-cli holds no `temporal` command");
      return binary;
    },
  };
  if (downloadUrl === false) return [condaForge];
  const url = new URL(downloadUrl);
  return [{ name: url.host, install: (scratch) => downloadTemporal(url, scratch, env) }, condaForge];
}

/** Moves the binary into the cache by a rename, once it has run. So concurrent or interrupted installs do no harm. */
async function install(source: Source, cached: string, env: NodeJS.ProcessEnv): Promise<void> {
  await mkdir(dirname(cached), { recursive: true });
  const scratch = await mkdtemp(join(dirname(cached), "installing-"));
  try {
    const binary = await source.install(scratch);
    await checkBinary(binary, env);
    // Another install may have finished first, and Windows cannot replace a binary that is running.
    await checkBinary(cached, env).catch(() => rename(binary, cached));
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
