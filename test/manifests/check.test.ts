// @module-tag slow
import { spawnSync } from "node:child_process";
import { resolve } from "node:path";
import { describe, expect, test } from "vitest";
import { linkPackages } from "../support/compile.js";
import { folderWith, manifest } from "./project.js";

function check(files: Record<string, string>, ...args: string[]) {
  const cwd = folderWith(files);
  linkPackages(cwd, ["zod"]);
  const env = { PATH: process.env.PATH };
  return spawnSync(process.execPath, [resolve("dist/cli/main.js"), "check", ...args], { cwd, env, encoding: "utf8" });
}

const inner = 'export default { id: "inner", steps: [{ kind: "transform", id: "one", compute: () => 1 }] };';
const call = "{ id: call, kind: subworkflow, workflow: inner }";

describe("perdure check", () => {
  test("lists the workflows of a manifest and of its entry", () => {
    const files = { "WORKFLOW.md": manifest(`entry: inner.ts\nsteps: [${call}]`), "inner.ts": inner };
    const { status, stdout, stderr } = check(files, "WORKFLOW.md");
    expect({ status, stderr, stdout }).toEqual({
      status: 0,
      stderr: "",
      stdout: "ok  inner   inner.ts\nok  sample  WORKFLOW.md\n",
    });
  });

  test("gives the errors of every manifest, and exits with 2", () => {
    const { status, stderr } = check(
      { "a/WORKFLOW.md": "# No front matter", ".workflows/b/WORKFLOW.md": manifest("steps: []") },
      ".",
    );
    expect(status).toBe(2);
    expect(stderr).toMatch(/^\.workflows\/b\/WORKFLOW.md:8:1: steps: needs at least one entry\na\/WORKFLOW.md:1:1: /m);
  });

  test("fails on a warning only when it is strict", () => {
    const files = { "WORKFLOW.md": manifest("steps: [{ id: wait, kind: suspend, resume: { on: [paid] } }]") };
    expect(check(files, ".")).toMatchObject({
      status: 0,
      stderr: expect.stringMatching(/^warning: WORKFLOW.md:8:9: /),
    });
    expect(check(files, ".", "--strict").status).toBe(2);
  });

  test("finds a fault in a TypeScript workflow", () => {
    const { status, stderr } = check({ "inner.ts": inner.replace("transform", "transfrom") }, ".");
    expect({ status, stderr }).toEqual({ status: 2, stderr: expect.stringMatching(/inner\.ts.*transfrom/s) });
  });
});
