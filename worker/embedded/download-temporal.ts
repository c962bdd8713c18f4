import { createHash } from "node:crypto";
import { createWriteStream } from "node:fs";
import { readFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { messageOf } from "../../contracts/errors.js";
import { executableName, runProgram } from "./programs.js";

export const TEMPORAL_CLI_VERSION = "1.7.0";

const CHECKSUMS = "checksums.txt";

/** The download fails once no bytes have arrived for this long. A slow one may take as long as it needs. */
const IDLE_TIMEOUT_MS = 10_000;

export function officialDownloadUrl(): string {
  const platform = process.platform === "win32" ? "windows" : process.platform;
  const arch = process.arch === "x64" ? "amd64" : process.arch;
  const archive = `temporal_cli_${TEMPORAL_CLI_VERSION}_${platform}_${arch}.tar.gz`;
  return `https://github.com/temporalio/cli/releases/download/v${TEMPORAL_CLI_VERSION}/${archive}`;
}

async function download(url: URL, file: string): Promise<void> {
  const timeout = new AbortController();
  const timer = setTimeout(
    () => timeout.abort(new Error(`no answer for ${IDLE_TIMEOUT_MS / 1000} s`)),
    IDLE_TIMEOUT_MS,
  );
  try {
    const response = await fetch(url, { signal: timeout.signal });
    if (!response.ok || !response.body) throw new Error(`HTTP ${response.status}`);
    const body = Readable.fromWeb(response.body).on("data", () => timer.refresh());
    await pipeline(body, createWriteStream(file));
  } catch (error) {
    // `fetch` says only "fetch failed", and keeps the reason in `cause`.
    throw new Error(`${basename(url.pathname)}: ${messageOf((error as Error).cause ?? error)}`, { cause: error });
  } finally {
    clearTimeout(timer);
  }
}

/** Reads an archive's SHA-256 from the list beside it, which is in the format of `sha256sum`. */
async function publishedChecksum(url: URL, folder: string): Promise<string> {
  const [name, list] = [basename(url.pathname), join(folder, CHECKSUMS)];
  await download(new URL(CHECKSUMS, url), list);
  const lines = (await readFile(list, "utf8")).matchAll(/^([0-9a-f]{64}) [ *](.+)$/gm);
  const checksum = [...lines].find(([, , listed]) => listed === name)?.[1];
  if (checksum === undefined) throw new Error(`${CHECKSUMS} has no checksum for ${name}`);
  return checksum;
}

/** Fetches the archive at `url`, checks it, unpacks it in `folder`, and returns the binary's path. */
export async function downloadTemporal(url: URL, folder: string, env: NodeJS.ProcessEnv): Promise<string> {
  const archive = join(folder, "archive");
  const published = await publishedChecksum(url, folder);
  await download(url, archive);
  const actual = createHash("sha256")
    .update(await readFile(archive))
    .digest("hex");
  if (actual !== published) {
    throw new Error(`${basename(url.pathname)} has the SHA-256 ${actual}, and ${CHECKSUMS} gives ${published}`);
  }
  // Linux, macOS and Windows all ship a `tar`.
  await runProgram("tar", ["-xf", archive, "-C", folder, executableName("temporal")], env);
  return join(folder, executableName("temporal"));
}
