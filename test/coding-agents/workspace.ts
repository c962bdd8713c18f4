import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { until } from "../support/until.js";

export const here = (file: string) => fileURLToPath(new URL(file, import.meta.url));

export const KEY = "hunter2-5be0c3d1";

const scripted = (flags: string[], rest: object = {}) => ({
  command: process.execPath,
  args: [here("scripted-agent.mjs"), ...flags],
  env: { VENDOR_API_KEY: KEY },
  ...rest,
});

export const config = {
  adapters: {
    scripted: scripted([], { reportsCost: "session" }),
    restarting: scripted(["--cost-restarts"], { reportsCost: "process" }),
    shortHold: scripted([], { holdMs: 1 }),
    forgetful: scripted(["--no-load"], { holdMs: 1 }),
    silent: scripted([]),
    flat: scripted([]),
    metered: scripted([]),
  },
  prices: { flat: { perTurn: 0.3 }, metered: { input: 2, output: 10 } },
};

/** A prompt for the scripted agent: one list of actions for each prompt that its session gets. */
export const play = (...takes: object[][]) => `PLAY ${JSON.stringify(takes)}`;

/** A zombie is dead, though a container's first process may never collect it. */
export function isRunning(pid: number) {
  try {
    const state =
      process.platform === "linux"
        ? readFileSync(`/proc/${pid}/stat`, "utf8").replace(/^.*\) /s, "")
        : execFileSync("ps", ["-o", "stat=", "-p", String(pid)], { encoding: "utf8" });
    return !state.startsWith("Z");
  } catch {
    return false;
  }
}

export function scratchFolder() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "perdure-agent-")));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A folder for the scripted agent to work in, and what it has logged there. */
export function workspace() {
  const cwd = scratchFolder();
  const file = join(cwd, "events.jsonl");
  const events = (type: string): any[] =>
    (existsSync(file) ? readFileSync(file, "utf8").split("\n").slice(0, -1) : [])
      .map((line) => JSON.parse(line))
      .filter((event) => event.type === type);
  const running = () =>
    [...events("start").map(({ pid }) => pid), ...events("child").map(({ child }) => child)].filter(isRunning);
  return {
    cwd,
    events,
    running,
    answers: () => events("answer").map(({ command, choice }) => `${command}: ${choice}`),
    saw: (type: string, count = 1) => until(() => events(type).length >= count),
    emptied: () => until(running, (pids) => pids.length === 0),
  };
}
