import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { root } from "../client/harness.js";
import { scratchFolder } from "../server/processes.js";
import { linkPackages } from "../support/compile.js";

/** Returns a function that runs Node in a CommonJS project which has these files, and gives its output. */
function project(files: Record<string, string>) {
  const cwd = scratchFolder();
  linkPackages(cwd, ["@types"]);
  for (const [name, text] of Object.entries({ "package.json": "{}", ...files })) writeFileSync(join(cwd, name), text);
  return (...args: string[]) => {
    const { status, stdout, stderr } = spawnSync(process.execPath, args, { cwd, encoding: "utf8" });
    expect(status, stdout + stderr).toBe(0);
    return stdout;
  };
}

const app = `
import { createClient } from "perdure/client";
import { createHandler } from "perdure/http";

const handler = createHandler({ client: createClient(), authenticate: () => null });
handler(new Request("http://app.test/api/runs")).then(({ status }) => console.log(String(status)));

// @ts-expect-error
export const open = () => createHandler({ client: createClient() });
`;

// The older compiler still resolves as Node 10 did, which takes no notice of a package's "exports".
test.each([
  ["7", "nodenext", "typescript"],
  ["5", "commonjs", "@arethetypeswrong/core/node_modules/typescript"],
])(
  "a CommonJS project on TypeScript %s, with the module setting %s, checks and runs the client and the handler",
  { tags: ["slow"] },
  (_, module, compiler) => {
    const node = project({ "app.ts": app });
    const flags = ["--strict", "--skipLibCheck", "--types", "node", "--target", "es2022", "--module", module];
    node(join(root, "node_modules", compiler, "bin/tsc"), ...flags, "app.ts");
    expect(node("app.js")).toBe("401\n");
  },
);

test("perdure/http loads no worker code", () => {
  const node = project({
    "spy.mjs": `
      import { writeSync } from "node:fs";
      export const load = (url, context, next) => (writeSync(1, url + "\\n"), next(url, context));`,
    "app.mjs": `
      import { createRequire, register } from "node:module";
      register("./spy.mjs", import.meta.url);
      await import("perdure/http");
      console.log(Object.keys(createRequire(import.meta.url).cache).join("\\n"));`,
  });
  const loaded = node("app.mjs");
  for (const part of ["dist/http/create-handler.js", "@temporalio/client"]) expect(loaded).toContain(part);
  const ofWorkers =
    /dist\/(worker|workflows|activities|manifests)\/|node_modules\/(@temporalio\/(worker|workflow|core-bridge)|webpack|jiti|@swc)\//;
  expect(loaded.split("\n").filter((file) => ofWorkers.test(file))).toEqual([]);
});
