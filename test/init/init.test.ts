// @module-tag slow
import { execFile } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";

const root = fileURLToPath(new URL("../..", import.meta.url));
const scratch = mkdtempSync(join(tmpdir(), "perdure-init-"));
const project = join(scratch, "my project");
const installed = join(project, "node_modules/perdure");

const env = { ...process.env, NO_COLOR: "1", PERDURE_HOME: join(scratch, "home") };
const run = (cwd: string, command: string, ...args: string[]) => promisify(execFile)(command, args, { cwd, env });
const init = (from: string, cwd: string, ...args: string[]) =>
  run(cwd, process.execPath, join(from, "dist/cli/main.js"), "init", ...args);
const readJson = (...path: string[]) => JSON.parse(readFileSync(join(...path), "utf8"));

/** What `npm install` does, but with links to this checkout's packages in place of downloads. */
async function install() {
  const { dependencies, devDependencies } = readJson(project, "package.json");
  const link = (target: string, name: string) => {
    mkdirSync(dirname(join(project, "node_modules", name)), { recursive: true });
    symlinkSync(target, join(project, "node_modules", name));
  };
  mkdirSync(installed, { recursive: true });
  await run(project, "tar", "-xzf", dependencies.perdure.replace("file:", ""), "-C", installed, "--strip-components=1");
  const names = Object.keys({
    ...dependencies,
    ...devDependencies,
    ...readJson(installed, "package.json").dependencies,
  });
  for (const name of names) if (name !== "perdure") link(join(root, "node_modules", name), name);
  link(join(installed, "dist/cli/main.js"), ".bin/perdure");
  for (const name of ["vitest", "tsc"]) link(join(root, "node_modules/.bin", name), `.bin/${name}`);
}

let printed: string;
beforeAll(async () => {
  printed = (await init(root, scratch, "my project")).stdout;
  await install();
});
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

test("init says how to go on", () => {
  expect(printed).toContain("  cd 'my project'\n  npm install\n  npm start\n  npm test\n");
});

test("the new project's run succeeds", { tags: ["temporal"] }, async () => {
  const { stdout } = await run(project, "npm", "start", "--silent");
  expect(JSON.parse(stdout)).toEqual({ receipt: expect.stringMatching(/^re_\w{8}$/), approvedBy: "policy" });
});

test("the new project's tests pass, and it type-checks", async () => {
  expect((await run(project, "npm", "test")).stdout).toMatch(/Tests +2 passed \(2\)/);
  expect((await run(project, "npm", "run", "typecheck", "--silent")).stdout).toBe("");
});

test("an installed copy makes a project too, and keeps every file that is there", async () => {
  const folder = join(scratch, "existing");
  mkdirSync(join(folder, "workflows"), { recursive: true });
  const own = { "package.json": '{ "name": "mine" }', "workflows/refund.ts": "// mine" };
  for (const [name, text] of Object.entries(own)) writeFileSync(join(folder, name), text);

  const { stdout } = await init(installed, folder);
  for (const [name, text] of Object.entries(own)) {
    expect(readFileSync(join(folder, name), "utf8")).toBe(text);
    expect(stdout).toContain(`kept    ${name}`);
  }
  const tarball = /npm install perdure@file:(\S+)/.exec(stdout)![1]!;
  expect(existsSync(join(folder, tarball))).toBe(true);
});

test("a file in place of the folder is a usage error", async () => {
  await expect(init(root, project, "input.json")).rejects.toMatchObject({
    code: 2,
    stderr: expect.stringContaining("input.json is a file"),
  });
});
