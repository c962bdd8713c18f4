import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { isExecutable } from "../../activities/programs/locate-program.js";
import { messageOf } from "../../contracts/errors.js";
import { downloadTemporal, officialDownloadUrl, TEMPORAL_CLI_VERSION } from "./download-temporal.js";
import { cacheFolder, executableName, findOnPath, installFromCondaForge, runProgram } from "./programs.js";

export interface FindTemporalOptions {
  env?: NodeJS.ProcessEnv;
  /** Where the archive is, or `false` to leave the download out. */
  downloadUrl?: string | false;
  /** Called before each install, which may take a while. */
  onProgress?: (message: string) => void;
}

/** A way to get the binary. `install` works in the folder `scratch`, and returns the binary's path there. */
type Source = { name: string; install(scratch: string): Promise<string> };

/** The path of the `temporal` binary: from `PERDURE_TEMPORAL_CLI`, `PATH` or the cache, or else installed there. */
export async function findTemporal(options: FindTemporalOptions = {}): Promise<string> {
  const { env = process.env, downloadUrl = officialDownloadUrl(), onProgress } = options;
  if (env.PERDURE_TEMPORAL_CLI) return namedBinary(env.PERDURE_TEMPORAL_CLI, env);

  const cached = join(cacheFolder(env), `temporal-${TEMPORAL_CLI_VERSION}`, executableName("temporal"));
  const present = findOnPath("temporal", env) ?? (isExecutable(cached) ? cached : undefined);
  if (present) return present;

  const failures: string[] = [];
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
      "The `temporal` command is not on PATH and could not be installed:",
      ...failures,
      "Install it (`brew install temporal`, or see https://docs.temporal.io/cli), set PERDURE_TEMPORAL_CLI to its path, " +
        "or set TEMPORAL_ADDRESS to a server that is already running.",
    ].join("\n"),
  );
}

function namedBinary(setting: string, env: NodeJS.ProcessEnv): string {
  const path = isExecutable(setting) ? resolve(setting) : findOnPath(setting, env);
  if (path) return path;
  throw new Error(
    `PERDURE_TEMPORAL_CLI is ${JSON.stringify(setting)}, which is not an executable file. ` +
      "Set it to the path of the `temporal` command, or unset it to have one found or installed.",
  );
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
  return [
    { name: new URL(downloadUrl).host, install: (scratch) => downloadTemporal(downloadUrl, scratch, env) },
    condaForge,
  ];
}

/** Moves the binary into the cache by a rename, once it has run. So concurrent or interrupted installs do no harm. */
async function install(source: Source, cached: string, env: NodeJS.ProcessEnv): Promise<void> {
  await mkdir(dirname(cached), { recursive: true });
  const scratch = await mkdtemp(join(dirname(cached), "installing-"));
  try {
    const binary = await source.install(scratch);
    await runProgram(binary, ["--version"], env);
    if (!isExecutable(cached)) await rename(binary, cached);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
