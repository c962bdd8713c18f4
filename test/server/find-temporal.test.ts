import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { sha256 } from "../../dist/storage/content.js";
import { findTemporal } from "../../dist/worker/embedded/find-temporal.js";
import { findOnPath } from "../../dist/worker/embedded/programs.js";
import { scratchFolder } from "./processes.js";

function writeScript(path: string, body = "exit 0") {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  return path;
}

/** A machine with an empty cache, and only the basic tools on its PATH. */
function bareMachine() {
  const [bin, cache] = [scratchFolder(), scratchFolder()];
  for (const name of ["tar", "gzip", "mkdir", "cp"]) symlinkSync(findOnPath(name)!, join(bin, name));
  return { PATH: bin, XDG_CACHE_HOME: cache };
}

function archiveOf(body: string) {
  const binary = writeScript(join(scratchFolder(), "temporal"), body);
  return execFileSync("tar", ["-czf", "-", "-C", dirname(binary), "temporal"]);
}

/** A release on loopback. `archive` is its bytes, or what answers for them, and `listed` is what its checksum is of. */
async function serve(archive: Buffer | RequestListener, listed = archive, name = "cli.tar.gz") {
  const checksums = `${sha256("other")}  cli.zip\n${sha256(Buffer.isBuffer(listed) ? listed : "")}  ${name}\n`;
  const server = createServer((request, response) => {
    if (request.url === "/v1/checksums.txt") response.end(checksums);
    else if (Buffer.isBuffer(archive)) response.end(archive);
    else archive(request, response);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1/cli.tar.gz`;
}

const reporting = (server: string) => `echo "temporal version 0.0.0-DEV (Server ${server}, UI 2.39.0)"`;

test("PERDURE_TEMPORAL_CLI comes before PATH, and a wrong one is an error, not a fallback", async () => {
  const env = bareMachine();
  const onPath = writeScript(join(env.PATH, "temporal"));
  const named = writeScript(join(scratchFolder(), "my temporal"));
  const find = (PERDURE_TEMPORAL_CLI?: string) =>
    findTemporal({ env: { ...env, PERDURE_TEMPORAL_CLI }, downloadUrl: false });

  expect(await find()).toBe(onPath);
  expect(await find(named)).toBe(named);
  await expect(find(dirname(named))).rejects.toThrow(/PERDURE_TEMPORAL_CLI is .* not an executable file/);
});

test("installs at the same time leave one whole binary, and later searches use the cache", async () => {
  const env = bareMachine();
  const archive = archiveOf("echo downloaded");
  const downloadUrl = await serve(archive);

  const paths = await Promise.all([1, 2, 3].map(() => findTemporal({ env, downloadUrl })));
  const cached = await findTemporal({ env, downloadUrl: false });
  expect(paths).toEqual([cached, cached, cached]);
  expect(readFileSync(cached, "utf8")).toContain("echo downloaded");
  expect(readdirSync(dirname(cached))).toEqual(["temporal"]);
});

test("conda-forge follows a failed download, with no other channel", async () => {
  const env = bareMachine();
  const binary = writeScript(join(scratchFolder(), "temporal"), "echo from conda");
  writeScript(join(env.PATH, "mamba"), `echo "$@" > "$PATH/arguments"; mkdir -p "$5/bin"; cp "${binary}" "$5/bin"`);
  const downloadUrl = await serve((_, response) => response.writeHead(503).end());

  expect(readFileSync(await findTemporal({ env, downloadUrl }), "utf8")).toContain("from conda");
  expect(readFileSync(join(env.PATH, "arguments"), "utf8")).toContain(
    "--override-channels -c conda-forge temporalio-cli",
  );
});

test("a binary that is too old is passed over on PATH, and refused by name in PERDURE_TEMPORAL_CLI", async () => {
  const env = bareMachine();
  const old = writeScript(join(env.PATH, "temporal"), reporting("1.28.1"));
  const tooOld = `${old} is too old: it has server 1.28.1, and Perdure needs 1.29 or later`;
  await expect(findTemporal({ env: { ...env, PERDURE_TEMPORAL_CLI: old }, downloadUrl: false })).rejects.toThrow(
    tooOld,
  );
  await expect(findTemporal({ env, downloadUrl: false })).rejects.toThrow(tooOld);

  const said: string[] = [];
  const downloadUrl = await serve(archiveOf(reporting("1.100.0")));
  const cached = await findTemporal({ env, downloadUrl, onProgress: (message) => said.push(message) });
  expect([cached, said[0]]).toEqual([expect.stringContaining(env.XDG_CACHE_HOME), expect.stringContaining(tooOld)]);

  writeScript(cached, reporting("1.9.0"));
  expect(readFileSync(await findTemporal({ env, downloadUrl }), "utf8")).toContain("1.100.0");
  writeScript(old, reporting("1.29.0"));
  expect(await findTemporal({ env, downloadUrl: false })).toBe(old);
});

test.each<[string, () => Parameters<typeof serve>, RegExp]>([
  ["is refused", () => [(_, response) => response.writeHead(403).end()], /HTTP 403/],
  ["is a captive portal's page", () => [(_, response) => response.end("<html>".repeat(200))], /has the SHA-256/],
  ["is another working binary", () => [archiveOf("echo other"), archiveOf("exit 0")], /and checksums.txt gives \w{64}/],
  ["has no published checksum", () => [archiveOf("exit 0"), undefined, "arm.tar.gz"], /no checksum for cli.tar.gz/],
  ["is cut short", () => [(_, response) => response.write("abc", () => response.destroy())], /closed/],
  ["does not run here", () => [archiveOf("echo wrong CPU >&2; exit 1")], /wrong CPU/],
  ["is too old", () => [archiveOf(reporting("1.25.0"))], /too old/],
])("a download that %s is not cached, and the error says how to install", async (_, release, reason) => {
  const env = bareMachine();
  const { message } = await findTemporal({ env, downloadUrl: await serve(...release()) }).catch((error) => error);
  expect(message).toMatch(reason);
  expect(message).toMatch(/conda-forge: none of micromamba.*brew install temporal.*PERDURE_TEMPORAL_CLI/s);
  expect(readdirSync(join(env.XDG_CACHE_HOME, "perdure"), { recursive: true })).toHaveLength(1);
});
