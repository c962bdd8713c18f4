import { mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeEach } from "vitest";

export const workflowsFile = new URL("./workflows.ts", import.meta.url).pathname;

/** Returns a folder that lasts for the test file. */
export function useFolder() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "perdure-delegation-")));
  afterAll(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Returns a function that gives the calls that the tools have had in this test. */
export function useLog() {
  const file = join(useFolder(), "calls");
  process.env.DELEGATION_LOG = file;
  beforeEach(() => writeFileSync(file, ""));
  return () => readFileSync(file, "utf8").split("\n").filter(Boolean);
}

export const calls = (...each: [name: string, input: any][]) => ({
  toolCalls: each.map(([name, input]) => ({ name, input })),
});
export const call = (name: string, input: any = {}) => calls([name, input]);

export const resultsIn = (request?: { messages: { role: string; text: string }[] }) =>
  request?.messages.filter(({ role }) => role === "tool").map(({ text }) => text) ?? [];

/** Returns a function that resolves once `count` callers wait in it, which proves that they overlap. */
export function meeting(count: number) {
  let open = () => {};
  const met = new Promise<void>((resolve) => {
    open = resolve;
  });
  return () => {
    if (--count <= 0) open();
    return met;
  };
}
