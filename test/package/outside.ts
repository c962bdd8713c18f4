import { execFile } from "node:child_process";
import { mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";

/** What npm and vitest tell a script of this project would point the commands at this checkout, or into test mode. */
const ofThisProject = /^(npm_(package|lifecycle|config_local_prefix)|INIT_CWD|NODE_ENV|NODE_PATH|GIT_(DIR|INDEX_FILE))/;

export const outsideEnv = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !ofThisProject.test(name))),
  NEXT_TELEMETRY_DISABLED: "1",
};

/** Runs a program to its end. It throws, with all the output, unless the exit code is `expected`. */
export function command(cwd: string, [name, ...args]: string[], expected = 0) {
  return new Promise<string>((resolve, reject) => {
    const child = execFile(name, args, { cwd, env: outsideEnv }, (error, stdout, stderr) => {
      const code = error === null ? 0 : (error.code ?? error.signal);
      if (code === expected) resolve(stdout);
      else reject(new Error(`${name} ${args.join(" ")} ended with ${code}:\n${stdout}${stderr}`));
    });
    child.stdin?.end();
  });
}

export const install = (cwd: string, ...specs: string[]) =>
  command(cwd, ["npm", "install", "--prefer-offline", "--no-audit", "--no-fund", ...specs]);

/** An empty project outside the checkout. Call it at the top of a file or a `describe`. */
export function emptyProject() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "perdure-installed-")));
  writeFileSync(join(folder, "package.json"), "{}");
  afterAll(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}
