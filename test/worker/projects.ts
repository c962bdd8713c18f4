// Scratch projects outside the checkout, with nothing installed beside them, and a plain Temporal client to run them.
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { Client, Connection } from "@temporalio/client";
import { afterAll, expect } from "vitest";

export const address = process.env.TEST_TEMPORAL_ADDRESS;
export const cliFile = join(import.meta.dirname, "../../dist/cli/main.js");

const connection = Connection.lazy({ address });
export const client = new Client({ connection });

const scratch = realpathSync(mkdtempSync(join(tmpdir(), "perdure-worker-")));
afterAll(async () => {
  await connection.close();
  rmSync(scratch, { recursive: true, force: true });
});

export function project(files = {}) {
  const folder = mkdtempSync(join(scratch, "project-"));
  const [home, taskQueue] = [join(folder, ".perdure"), `worker-${randomUUID()}`];
  const env = { ...process.env, TEMPORAL_ADDRESS: address, PERDURE_HOME: home, PERDURE_TASK_QUEUE: taskQueue };
  const write = (more) => {
    for (const [name, text] of Object.entries(more)) {
      mkdirSync(dirname(join(folder, name)), { recursive: true });
      writeFileSync(join(folder, name), text);
    }
  };
  write(files);
  const start = (type, input = null) =>
    client.workflow.start(type, { taskQueue, workflowId: randomUUID(), args: [input] });
  return {
    folder,
    env,
    write,
    start,
    path: (name) => join(folder, name),
    options: { paths: [folder], connection: { address }, taskQueue, home, config: {} },
    run: async (type, input = null) => outputOf(await start(type, input)),
    perdure: (...args) =>
      new Promise((resolve) => {
        execFile(process.execPath, [cliFile, ...args], { cwd: folder, env }, (error, stdout, stderr) =>
          resolve({ code: error?.code ?? 0, stdout, stderr }),
        );
      }),
  };
}

export const outputOf = async (run) => (await run.result()).outputs.result;

export const eventually = (read) => expect.poll(read, { timeout: 60_000, interval: 100 });

export const parked = (run) => eventually(async () => (await run.query("result")).status).toBe("approval_required");

/** Source for a workflow of one transform. */
export const transform = (id, compute = "() => 1") =>
  `{ id: ${JSON.stringify(id)}, steps: [{ kind: "transform", id: "only", compute: ${compute} }] }`;

/** Source that defines the tool `name` and its driver `<name>Driver`. It needs `imports`. */
export const toolAndDriver = (name, execute, fields = "") => `
export const ${name} = defineTool({ id: "${name}", description: "", inputSchema: z.any(), outputSchema: z.any(), ${fields} });
export const ${name}Driver = defineDriver({
  id: "${name}-driver", name: "", description: "", kind: "builtin",
  implements: [{ tool: "${name}" }], implementations: [implementTool(${name}, ${execute})],
});`;

export const imports = `import { defineDriver, defineTool, implementTool } from "perdure";\nimport { z } from "zod";\n`;

/** Source for a step that calls the tool `name`. */
export const call = (name, input = "(b) => b.input", id = name) =>
  `{ kind: "tool", id: "${id}", tool: ${name}, candidates: [${name}Driver], input: ${input} }`;
