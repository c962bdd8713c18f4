import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { root } from "../client/harness.js";
import { scratchFolder } from "../server/processes.js";

const workflow = `
import { createHash } from "node:crypto";
import { defineDriver, defineTool, defineWorkflow, implementTool } from "perdure";
import { z } from "zod";

const hash = defineTool({ id: "hash", description: "Hashes.", inputSchema: z.string(), outputSchema: z.string() });
const crypto = defineDriver({
  id: "crypto",
  name: "Crypto",
  description: "Node's.",
  kind: "builtin",
  implements: [{ tool: "hash" }],
  implementations: [implementTool(hash, ({ input }) => createHash("sha1").update(input).digest("hex"))],
});

export default defineWorkflow({
  id: "digest",
  steps: [{ kind: "tool", id: "hash", tool: hash, candidates: [crypto], input: (b) => b.input as string }],
});
`;

test("the tarball, installed in an empty folder, runs a one-file workflow with npx", { timeout: 300_000 }, async () => {
  const folder = scratchFolder();
  // What npm tells a script of its own project would point the commands below at this checkout.
  const ofThisProject = /^(npm_(package|lifecycle|config_local_prefix)|INIT_CWD)/;
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !ofThisProject.test(name)));
  const command = async (cwd: string, name: string, ...args: string[]) =>
    (await promisify(execFile)(name, args, { cwd, env })).stdout;

  const packed = await command(root, "npm", "pack", "--ignore-scripts", "--silent", "--pack-destination", folder);
  writeFileSync(join(folder, "package.json"), "{}");
  await command(folder, "npm", "install", "--prefer-offline", "--no-audit", "--no-fund", `./${packed.trim()}`);
  writeFileSync(join(folder, "digest.ts"), workflow);

  const output = await command(folder, "npx", "--no", "perdure", "run", "digest.ts", "--input", '"abc"');
  expect(output).toBe("a9993e364706816aba3e25717850c26c9cd0d89d\n");
});
