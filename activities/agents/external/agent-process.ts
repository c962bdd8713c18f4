import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { statSync } from "node:fs";
import type { Socket } from "node:net";
import { setTimeout } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import { RunError } from "../../../contracts/errors.js";
import { defined } from "../../../contracts/json.js";
import { locateProgram, WARDEN } from "../../programs/locate-program.js";
import type { Redactor } from "../../redactor.js";
import type { CodingAgent } from "./find-adapter.js";

const STDERR_KEPT = 64_000;
const STDERR_SHOWN = 1_500;

/** An agent runs what a model writes, and with these it could read every run, and answer its own gates. */
const withheld = /^(PERDURE|TEMPORAL)_/;

function environmentOf({ env, inheritEnv = true }: CodingAgent): NodeJS.ProcessEnv {
  const inherited = Object.entries(process.env).filter(([name]) =>
    inheritEnv ? !withheld.test(name) : name.toUpperCase() === "PATH",
  );
  return defined({ ...Object.fromEntries(inherited), ...env });
}

function findProgram(adapter: string, agent: CodingAgent, { PATH }: NodeJS.ProcessEnv): string {
  const { command } = agent;
  const found = locateProgram(command, PATH);
  if ("path" in found) return found.path;
  throw new RunError(
    "no_route",
    `"${adapter}" needs the program \`${command}\`, which is not ${found.missing}. ` +
      (agent.package === undefined ? "Install it" : `Install it with \`npm install -g ${agent.package}\``) +
      `, or give its path in the config: adapters: { ${JSON.stringify(adapter)}: { command } }.`,
  );
}

/** A coding agent's process, under its warden. */
export class AgentProcess {
  readonly child: ChildProcessWithoutNullStreams;
  /** Gives the exit status, once the agent and all that it started are gone. */
  readonly exited: Promise<number | null>;
  private stderr = "";

  constructor(adapter: string, agent: CodingAgent, cwd: string) {
    const env = environmentOf(agent);
    const program = findProgram(adapter, agent, env);
    if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) {
      throw new RunError("input_invalid", `the step's cwd, ${cwd}, is not a folder on this worker`);
    }
    // In a group of its own, the warden outlives a signal to the worker's group.
    const detached = process.platform !== "win32";
    this.child = spawn(process.execPath, [WARDEN, program, ...(agent.args ?? [])], { cwd, env, detached });
    this.exited = new Promise((resolve) => {
      this.child.on("exit", resolve).on("error", (error) => {
        this.hear(error.message);
        resolve(null);
      });
    });
    // A worker that has run out of file descriptors gets no pipes, and then an error that must be listened for.
    if (!this.child.stdin) throw new RunError("agent_failed", `the worker could not start a process for "${adapter}"`);
    this.child.stdin.on("error", () => {});
    this.child.stderr.setEncoding("utf8").on("data", (text) => this.hear(text));
  }

  /** Whether it keeps the worker's process alive. One that only waits at a gate must not. */
  keepAlive(keep: boolean): void {
    const { child } = this;
    for (const handle of [child, ...(child.stdio.slice(0, 3) as Socket[])]) handle[keep ? "ref" : "unref"]();
  }

  /** `"gently"` gives it a moment to save its session. */
  async stop(how: "gently" | "at once"): Promise<void> {
    const { child } = this;
    this.keepAlive(true);
    if (how === "gently") child.kill("SIGTERM");
    else child.stdin.destroy();
    await this.exited;
    // A daemon that got away may hold the other end of a pipe for ever.
    this.keepAlive(false);
  }

  /** The end of its stderr, fit to be shown. It is masked before it is cut, since half a key would not be known. */
  async lastWords(redactor: Redactor): Promise<string> {
    const { stderr } = this.child;
    if (!stderr.closed) await Promise.race([new Promise((resolve) => stderr.on("close", resolve)), setTimeout(200)]);
    return redactor.maskError(stripVTControlCharacters(this.stderr)).trim().slice(-STDERR_SHOWN);
  }

  private hear(text: string): void {
    this.stderr += text;
    if (this.stderr.length > STDERR_KEPT) this.stderr = this.stderr.slice(-STDERR_KEPT).replace(/^\S*/, "");
  }
}
