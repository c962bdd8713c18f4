import { createWriteStream } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { messageOf } from "../../contracts/errors.js";
import { executableName, runProgram } from "./programs.js";

export const TEMPORAL_CLI_VERSION = "1.7.0";

/** The download fails once no bytes have arrived for this long. A slow one may take as long as it needs. */
const IDLE_TIMEOUT_MS = 10_000;

export function officialDownloadUrl(): string {
  const platform = process.platform === "win32" ? "windows" : process.platform;
  const arch = process.arch === "x64" ? "amd64" : process.arch;
  return `https://temporal.download/cli/archive/v${TEMPORAL_CLI_VERSION}?platform=${platform}&arch=${arch}`;
}

/** Fetches the archive at `url`, unpacks it in `folder`, and returns the binary's path. */
export async function downloadTemporal(url: string, folder: string, env: NodeJS.ProcessEnv): Promise<string> {
  const archive = join(folder, "archive");
  const timeout = new AbortController();
  const timer = setTimeout(
    () => timeout.abort(new Error(`no answer for ${IDLE_TIMEOUT_MS / 1000} s`)),
    IDLE_TIMEOUT_MS,
  );
  try {
    const response = await fetch(url, { signal: timeout.signal });
    if (!response.ok || !response.body) throw new Error(`HTTP ${response.status}`);
    const body = Readable.fromWeb(response.body).on("data", () => timer.refresh());
    await pipeline(body, createWriteStream(archive));
  } catch (error) {
    // `fetch` says only "fetch failed", and keeps the reason in `cause`.
    throw new Error(messageOf((error as Error).cause ?? error), { cause: error });
  } finally {
    clearTimeout(timer);
  }
  // Linux, macOS and Windows all ship a `tar` that recognises their own platform's archive.
  await runProgram("tar", ["-xf", archive, "-C", folder, executableName("temporal")], env);
  return join(folder, executableName("temporal"));
}
