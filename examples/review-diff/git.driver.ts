// All that touches git and the disk. A `*.driver.ts` file runs on the worker, and never in the workflow sandbox.
import { execFile } from "node:child_process";
import { lstat, readFile, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { defineTool, ToolError } from "perdure";
import { z } from "zod";

/** The most of one diff or one file that a model is shown. */
const LONGEST = 100_000;

const shortened = (text: string): string =>
  text.length > LONGEST ? `${text.slice(0, LONGEST)}\n[cut off after ${LONGEST} characters]` : text;

async function run(repo: string, ...args: string[]): Promise<string> {
  const command = ["--literal-pathspecs", "-C", repo, ...args];
  try {
    return (await promisify(execFile)("git", command, { maxBuffer: 1 << 28 })).stdout;
  } catch (cause) {
    const { stderr, message } = z.object({ stderr: z.string().optional(), message: z.string() }).parse(cause);
    throw new ToolError({ code: "git_failed", message: stderr?.split("\n")[0] || message, cause });
  }
}

export const listChanges = defineTool({
  id: "git.changes",
  description: "Gives the diff of each text file that differs from a revision.",
  inputSchema: z.object({ repo: z.string(), base: z.string() }),
  idempotent: true,
  execute: async ({ input: { repo, base } }) => {
    const diff = (options: string[], ...files: string[]): Promise<string> =>
      run(
        repo,
        "diff",
        "--relative",
        "--no-color",
        "--no-ext-diff",
        ...options,
        "--end-of-options",
        base,
        "--",
        ...files,
      );
    const changes = [];
    for (const file of (await diff(["--name-only", "-z", "--diff-filter=d"])).split("\0").filter(Boolean)) {
      const text = await diff([], file);
      if (/^@@/m.test(text)) changes.push({ file, diff: shortened(text) });
    }
    return changes;
  },
});

export const readSource = defineTool({
  id: "git.read",
  description: "Reads a file of the repository, as it is after the change, with line numbers.",
  inputSchema: z.object({ file: z.string().describe("A path from the repository's root") }),
  idempotent: true,
  // The model chooses the file. The repository comes from the step's `context`, which the model cannot touch.
  execute: async ({ input: { file }, context }) => {
    const { repo } = z.object({ repo: z.string() }).parse(context);
    const tracked = (await run(repo, "ls-files", "-z")).split("\0");
    if (!tracked.includes(file) || !(await lstat(join(repo, file))).isFile()) {
      throw new ToolError({ code: "not_tracked", message: `${file} is not a file that git tracks` });
    }
    const lines = (await readFile(join(repo, file), "utf8")).split("\n");
    return shortened(lines.map((line, index) => `${index + 1}\t${line}`).join("\n"));
  },
});

export const writeReport = defineTool({
  id: "review.write",
  description: "Writes the report.",
  inputSchema: z.object({ path: z.string(), markdown: z.string() }),
  idempotent: true,
  mutates: ["file:report"],
  execute: async ({ input: { path, markdown } }) => {
    await writeFile(path, markdown);
    return { path: resolve(path) };
  },
});
