import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { AwsClient } from "aws4fetch";
import { vi } from "vitest";
import { freePorts, LOOPBACK } from "../../dist/worker/embedded/ports.js";
import { WatchedProcess } from "../../dist/worker/embedded/watchdog.js";
import { programPath } from "../support/programs.js";

/** A real S3 server on loopback, with one empty bucket. */
export async function startSeaweed() {
  const weed = programPath("seaweedfs");
  const dir = mkdtempSync(join(tmpdir(), "perdure-seaweed-"));
  const credentials = { accessKeyId: "test-id", secretAccessKey: "test-secret-4f9a" };
  const identity = {
    name: "test",
    credentials: [{ accessKey: credentials.accessKeyId, secretKey: credentials.secretAccessKey }],
    actions: ["Admin", "Read", "Write", "List"],
  };
  writeFileSync(join(dir, "s3.json"), JSON.stringify({ identities: [identity] }));
  const flags = ["master", "volume", "filer", "s3"].flatMap((part) => [`${part}.port`, `${part}.port.grpc`]);
  const ports = await freePorts(Object.fromEntries(flags.map((flag) => [flag, []])));
  const server = new WatchedProcess(weed, [
    `-logdir=${dir}`,
    "server",
    `-dir=${dir}`,
    `-ip=${LOOPBACK}`,
    `-ip.bind=${LOOPBACK}`,
    "-master.telemetry=false",
    "-master.volumeSizeLimitMB=1024",
    "-volume.max=32",
    "-volume.minFreeSpace=0",
    `-filer.localSocket=${dir}/filer.sock`,
    "-s3",
    `-s3.config=${dir}/s3.json`,
    `-s3.localSocket=${dir}/s3.sock`,
    "-s3.port.iceberg=0",
    ...Object.entries(ports).map(([flag, port]) => `-${flag}=${port}`),
  ]);
  const stop = () => server.kill().then(() => rmSync(dir, { recursive: true, force: true }));

  const endpoint = `http://${LOOPBACK}:${ports["s3.port"]}`;
  const aws = new AwsClient({ ...credentials, service: "s3", region: "us-east-1", retries: 0 });
  await vi
    .waitFor(
      async () => {
        await aws.fetch(`${endpoint}/perdure`, { method: "PUT" });
        // A new server takes one write at once, and holds up the second for 15 s.
        for (const key of ["first", "second"]) {
          const { status } = await aws.fetch(`${endpoint}/perdure/${key}`, { method: "PUT", body: key });
          if (status !== 200) throw new Error(`SeaweedFS answered ${status}`);
        }
      },
      { timeout: 80_000, interval: 250 },
    )
    .catch(async (cause) => {
      await stop();
      throw new Error(`SeaweedFS did not start: ${server.stderrTail.trim()}`, { cause });
    });
  return { s3: { bucket: "perdure", endpoint, credentials }, stop };
}
