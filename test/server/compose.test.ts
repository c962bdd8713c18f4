import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { promisify } from "node:util";
import { Connection } from "@temporalio/client";
import { expect, onTestFinished, test } from "vitest";
import { programPath } from "../support/programs.js";

const run = promisify(execFile);

test("docker-compose accepts the compose file, which opens no port beyond this machine", {
  tags: ["docker-compose"],
}, async () => {
  const { stdout } = await run(programPath("docker-compose"), [
    "-f",
    "docker-compose.yml",
    "config",
    "--format",
    "json",
  ]);
  const { services } = JSON.parse(stdout) as { services: Record<string, any> };

  expect(Object.keys(services).sort()).toEqual(["namespace", "postgres", "schema", "temporal", "ui", "worker"]);
  const ports = Object.values(services).flatMap((service) => service.ports ?? []);
  expect(ports.map((port) => port.host_ip)).toEqual(["127.0.0.1", "127.0.0.1"]);
  const { schema, namespace, temporal } = services;
  for (const path of [schema.entrypoint[1], namespace.entrypoint[1], temporal.environment.DYNAMIC_CONFIG_FILE_PATH]) {
    expect(existsSync(`.${path}`), path).toBe(true);
  }
});

test("the namespace job sets up a real server, and can run again", { tags: ["temporal"] }, async () => {
  const address = process.env.TEST_TEMPORAL_ADDRESS;
  const namespace = `compose-${crypto.randomUUID()}`;
  const PATH = `${dirname(process.env.PERDURE_TEMPORAL_CLI!)}:${process.env.PATH}`;
  const env = { ...process.env, PATH, TEMPORAL_ADDRESS: address, TEMPORAL_NAMESPACE: namespace };
  await run("sh", ["compose/set-up-namespace.sh"], { env });
  await run("sh", ["compose/set-up-namespace.sh"], { env });

  const connection = await Connection.connect({ address });
  onTestFinished(() => connection.close());
  const { customAttributes } = await connection.operatorService.listSearchAttributes({ namespace });
  expect(Object.keys(customAttributes)).toEqual(
    expect.arrayContaining(["PerdureStatus", "PerdureRoot", "PerdureTags"]),
  );
  const { config } = await connection.workflowService.describeNamespace({ namespace });
  expect(Number(config?.workflowExecutionRetentionTtl?.seconds)).toBe(30 * 86_400);
});
