import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

/** A file to which the calls of one test append their starts and ends, from whichever process. */
export function callLog() {
  const folder = mkdtempSync(join(tmpdir(), "perdure-calls-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const log = join(folder, "calls.jsonl");
  writeFileSync(log, "");
  const notes = (): { change: number; attempt: number; pid: number; at: number }[] =>
    readFileSync(log, "utf8")
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  return {
    log,
    starts: () => notes().filter(({ change }) => change > 0),
    mostAtOnce() {
      let running = 0;
      return Math.max(...notes().map(({ change }) => (running += change)));
    },
  };
}
