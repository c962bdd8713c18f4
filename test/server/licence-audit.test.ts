import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { runWorkflow } from "perdure";
import { describe, expect, test } from "vitest";
import { isAllowed } from "../../examples/licence-audit/spdx.js";
import { licenceAudit } from "../../examples/licence-audit/workflow.js";
import { runPerdure, scratchFolder } from "./processes.js";

const example = join(process.cwd(), "examples/licence-audit/workflow.ts");

/** A project folder with these files, and the audit's input for it. An object is written as JSON. */
function project(files: Record<string, object | string | Buffer>) {
  const folder = scratchFolder();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    const isRaw = typeof content === "string" || Buffer.isBuffer(content);
    writeFileSync(join(folder, name), isRaw ? content : JSON.stringify(content));
  }
  const input = { lockfile: join(folder, "package-lock.json"), report: join(folder, "out", "report.md") };
  return { folder, input, report: () => readFileSync(input.report, "utf8") };
}

const lockfileOf = (packages: object) => ({ lockfileVersion: 3, packages: { "": { name: "app" }, ...packages } });
const mixed = lockfileOf({
  "node_modules/free": { version: "1.0.0", license: "MIT" },
  "node_modules/viral": { version: "2.0.0", license: "GPL-3.0-only" },
});

test("the example compiles under strict settings", () => {
  const tsc = ["node_modules/typescript/bin/tsc", "-p", "examples/licence-audit"];
  expect(execFileSync(process.execPath, tsc, { encoding: "utf8" })).toBe("");
});

test("with no input, `perdure run` passes this project's own lockfile and writes a report", {
  tags: ["temporal"],
}, async () => {
  const { folder } = project({ "package-lock.json": readFileSync("package-lock.json") });
  const env = { TEMPORAL_ADDRESS: process.env.TEST_TEMPORAL_ADDRESS!, PERDURE_TASK_QUEUE: "licence-audit" };
  const { code, stdout, stderr } = await runPerdure(["run", example, "--json"], { cwd: folder, env });
  expect(code, stderr).toBe(0);

  const { outputs, artifact_refs } = JSON.parse(stdout);
  expect(outputs.result.allowed).toBeGreaterThan(300);
  expect(outputs.result.allowed + outputs.result.unreadable).toBe(outputs.result.packages);
  expect(readFileSync(artifact_refs[0].path, "utf8")).toMatch(/\| `@temporalio\/worker` \| `[\d.]+` \| `MIT` \|/);
});

test("a licence outside the list waits for approval, with a draft to read, and the report says who gave it", async () => {
  const { input, report } = project({ "package-lock.json": mixed });
  const asked: unknown[] = [];
  const { output } = await runWorkflow({
    workflow: licenceAudit,
    input,
    async approve({ step, prompt, artifacts }) {
      asked.push(step, prompt, artifacts, report().includes("have not been approved"));
      return { approved: true, who: "legal", note: "tooling only" };
    },
  });
  const prompt = "Accept 1 package with a licence outside the allowed list? GPL-3.0-only (1)";
  expect(asked).toEqual(["exceptions/review", prompt, [input.report], true]);
  expect(output).toEqual({ packages: 2, allowed: 1, approvedExceptions: 1, unreadable: 0, report: input.report });
  expect(report()).toContain("were approved** by `legal`: `tooling only`");
});

test("a rejection fails the run, and leaves the report unapproved", async () => {
  const { input, report } = project({ "package-lock.json": mixed });
  const run = runWorkflow({ workflow: licenceAudit, input, approve: async () => false });
  await expect(run).rejects.toMatchObject({ code: "approval_rejected", step: "exceptions/review" });
  expect(report()).toMatch(/have not been approved.*\| `viral` \| `2.0.0` \| `GPL-3.0-only` \|/s);
});

test("packages that cannot be read are listed with the reason; workspaces, links and repeats are left out", async () => {
  const { input, report } = project({
    "package-lock.json": lockfileOf({
      "packages/ours": { version: "1.0.0" },
      "node_modules/ours": { link: true },
      "node_modules/alias": { name: "real", version: "1.0.0", license: { type: "ISC" } },
      "packages/ours/node_modules/real": { version: "1.0.0", license: "ISC" },
      "node_modules/@old/style": { version: "1.0.0" },
      "node_modules/absent": { version: "1.0.0" },
      "node_modules/stale": { version: "2.0.0" },
      "node_modules/silent": { version: "1.0.0" },
      "node_modules/custom": { version: "1.0.0", license: "SEE LICENSE IN EULA" },
    }),
    "node_modules/@old/style/package.json": { version: "1.0.0", licenses: [{ type: "GPL-2.0" }, { type: "MIT" }] },
    "node_modules/stale/package.json": { version: "1.0.0", license: "MIT" },
    "node_modules/silent/package.json": { version: "1.0.0" },
  });
  const { output } = await runWorkflow({ workflow: licenceAudit, input });
  expect(output).toMatchObject({ packages: 6, allowed: 2, unreadable: 4 });
  expect(report()).toContain("| `@old/style` | `1.0.0` | `(GPL-2.0 OR MIT)` |");
  expect(report()).toContain("| `silent` | `1.0.0` | `its package.json declares no licence` |");
  expect(report()).toMatch(/`absent`.*no such file.*\n.*`custom`.*only points at a file/);
  expect(report()).toMatch(/`stale`.*installed version is 1.0.0/);
});

test.each([
  ["UTF-8 with a byte-order mark", (text: string) => Buffer.from(`\uFEFF${text}`)],
  ["UTF-16", (text: string) => Buffer.from(`\uFEFF${text}`, "utf16le")],
])("a lockfile of version 1, in %s with CRLF, is read with node_modules", async (_, encode) => {
  const dependencies = {
    outer: { version: "1.0.0", dependencies: { alias: { version: "npm:@scope/real@2.0.0" } } },
    linked: { version: "file:../linked" },
  };
  const text = JSON.stringify({ lockfileVersion: 1, dependencies }, null, 2).replaceAll("\n", "\r\n");
  const { input, report } = project({
    "package-lock.json": encode(text),
    "node_modules/outer/package.json": { version: "1.0.0", license: "MIT" },
    "node_modules/outer/node_modules/alias/package.json": { version: "2.0.0", license: "ISC" },
  });
  expect((await runWorkflow({ workflow: licenceAudit, input })).output).toMatchObject({ packages: 2, allowed: 2 });
  expect(report()).toContain("| `@scope/real` | `2.0.0` | `ISC` |");
});

test("what a package says of itself stays text in the report", async () => {
  const license = "` ![x](http://x) \\| <b>\n# \u001b[31mred";
  const { input, report } = project({
    "package-lock.json": lockfileOf({ "node_modules/p": { version: "1", license } }),
  });
  await runWorkflow({ workflow: licenceAudit, input, approve: async () => true });
  expect(report()).toContain("| `p` | `1` | `' ![x](http://x) \\| <b> # [31mred` |\n");
});

test.each([
  ["missing", {}, /package-lock.json: no such file/],
  ["broken", { "package-lock.json": '{\n"lockfileVersion": 3\n"packages": {}}' }, /not valid JSON on line 3/],
  ["in conflict", { "package-lock.json": "{\n<<<<<<< HEAD\n}" }, /merge conflict/],
  ["a package.json", { "package-lock.json": { dependencies: { zod: "^4" } } }, /not an npm lockfile/],
  ["misshapen", { "package-lock.json": lockfileOf({ "node_modules/p": 7 }) }, /node_modules\/p/],
])("a lockfile that is %s fails the run with the reason", async (_, files, reason) => {
  const run = runWorkflow({ workflow: licenceAudit, input: project(files).input });
  await expect(run).rejects.toMatchObject({ code: "lockfile_invalid", message: expect.stringMatching(reason) });
});

describe("an SPDX expression", () => {
  const allowed = ["MIT", "Apache-2.0", "GPL-2.0-only", "GPL-3.0-only WITH GCC-exception-3.1", "Public Domain"];

  test.each([
    ...["mit", "(ISC OR MIT)", "MIT AND Apache-2.0", "MIT OR ISC AND Zlib", "((ISC or MIT) and Apache-2.0)"],
    ...["GPL-2.0", "GPL-2.0+", "GPL-2.0-or-later", "ISC OR GPL-3.0-only WITH GCC-exception-3.1", "public  domain"],
  ])("%j is allowed", (expression) => expect(isAllowed(expression, allowed)).toBe(true));

  test.each([
    ...["ISC", "MIT AND ISC", "(MIT OR ISC) AND Zlib", "GPL-3.0-only", "Apache-2.0 WITH Commons-Clause"],
    ...["UNLICENSED", "MIT-0", "MIT but not for profit", "MIT OR", "(MIT", "MIT)", ""],
  ])("%j is not", (expression) => expect(isAllowed(expression, allowed)).toBe(false));
});
