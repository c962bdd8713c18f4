import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { statSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import { RunError } from "../../../contracts/errors.js";
import { defined } from "../../../contracts/json.js";
import { sliceText } from "../../../contracts/text.js";
import { keepAlive, StderrTail, spawnWatched } from "../../programs/child-process.js";
import { locateProgram } from "../../programs/locate-program.js";
import type { Redactor } from "../../redactor.js";
import type { CodingAgent } from "./find-adapter.js";

const STDERR_SHOWN = 1_500;

/**
 * The variables that an agent never inherits. It runs what a model writes, and with these it could read every run and
 * answer its own gates.
 */
const withheld = /^(PERDURE|TEMPORAL)_/;

function environmentOf({ env, inheritEnv = true }: CodingAgent): NodeJS.ProcessEnv {
  const inherited = Object.entries(process.env).filter(([name]) =>
    inheritEnv ? !withheld.test(name) : name.toUpperCase() === "PATH",
  );
  return defined({ ...Object.fromEntries(inherited), ...env });
}

function findProgram(adapter: string, agent: CodingAgent, { PATH }: NodeJS.ProcessEnv): string {
  const needs = `"${adapter}" needs the program \`${agent.command}\``;
  const install = agent.package === undefined ? "Install it" : `Install it with \`npm install -g ${agent.package}\``;
  const remedy = `${install}, or give its path in the config: adapters: { ${JSON.stringify(adapter)}: { command } }.`;
  return locateProgram(agent.command, PATH, (notWhat) => `${needs}, which is not ${notWhat}. ${remedy}`);
}

/** A coding agent's process, which runs under the watchdog. */
export class AgentProcess {
  readonly child: ChildProcessWithoutNullStreams;
  /** Resolves to the exit status, once the agent and all that it started are gone. */
  readonly exited: Promise<number | null>;
  private readonly stderr = new StderrTail();

  constructor(adapter: string, agent: CodingAgent, cwd: string) {
    const env = environmentOf(agent);
    const program = findProgram(adapter, agent, env);
    if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) {
      throw new RunError("input_invalid", `the step's cwd, ${cwd}, is not a folder on this worker`);
    }
    this.child = spawnWatched({ program, args: agent.args ?? [], cwd, env });
    this.exited = new Promise((resolve) => {
      this.child.on("exit", resolve).on("error", (error) => {
        this.stderr.append(error.message);
        resolve(null);
      });
    });
    // A worker that has run out of file descriptors gets no pipes, and then an error that must be listened for.
    if (!this.child.stdin) throw new RunError("agent_failed", `the worker could not start a process for "${adapter}"`);
    this.child.stdin.on("error", () => {});
    this.child.stderr.setEncoding("utf8").on("data", this.stderr.append);
  }

  /** Ends the process. `"gently"` gives the agent a moment to save its session. */
  async stop(how: "gently" | "at once"): Promise<void> {
    const { child } = this;
    keepAlive(child, true);
    if (how === "gently") child.kill("SIGTERM");
    else child.stdin.destroy();
    await this.exited;
    // A daemon that the agent started may keep a pipe open for ever, which must not keep the worker from exiting.
    keepAlive(child, false);
  }

  /**
   * Returns the end of stderr, for an error. It is masked before it is cut, since half a key would not be recognised.
   */
  async stderrExcerpt(redactor: Redactor): Promise<string> {
    const { stderr } = this.child;
    if (!stderr.closed) await Promise.race([new Promise((resolve) => stderr.on("close", resolve)), setTimeout(200)]);
    return sliceText(redactor.maskError(stripVTControlCharacters(this.stderr.text)).trim(), -STDERR_SHOWN);
  }
}
