import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { basename } from "node:path";
import { finished } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import { RunError } from "../../../contracts/errors.js";
import { describeValue } from "../../../contracts/text.js";
import type { ToolCall } from "../../../definition/tool.js";
import { FaultError } from "../../handler.js";
import { StderrTail } from "../../programs/child-process.js";
import { ProcessTree } from "../../programs/process-tree.js";
import { readBounded } from "../bounded-output.js";
import { DriverSettings } from "../settings.js";
import type { CliCall, CliDriverOptions } from "./driver.js";

const EX_TEMPFAIL = 75;

/** How long a program that is told to stop has to remove its lock files. Less than the default wait before a retry. */
const EXIT_GRACE_MS = 800;

/**
 * Returns the arguments of one call. It refuses a value from the tool's input that the program would read as a flag.
 */
function argumentsOf({ tool, args = [] }: CliCall, input: unknown): string[] {
  const endOfFlags = args.includes("--") ? args.indexOf("--") : args.length;
  return args.flatMap((argument, index) => {
    if (typeof argument === "string") return [argument];
    const invalid = (value: unknown, problem: string): RunError =>
      new RunError("input_invalid", `tool "${tool.id}": args[${index}] gave ${describeValue(value)}, ${problem}`);
    const flag = typeof argument === "function" ? undefined : argument.flag;
    const given = typeof argument === "function" ? argument(input) : argument.value(input);
    if (flag !== undefined && typeof given === "boolean") return given ? [flag] : [];

    return [given ?? []].flat().flatMap((value) => {
      if (typeof value !== "string" && typeof value !== "number") throw invalid(value, "and not a string or a number");
      const text = String(value);
      if (text.includes("\0")) throw invalid(value, "which holds a NUL");
      // A short flag with nothing joined to it would take the next argument for its value.
      if (flag !== undefined) return flag.startsWith("--") ? [`${flag}=${text}`] : text ? [flag + text] : [flag, ""];
      if (text.startsWith("-") && index < endOfFlags) {
        throw invalid(value, 'which would be read as a flag. To allow it, put "--" before it, or use { flag, value }.');
      }
      return [text];
    });
  });
}

function signalGroup(child: ChildProcess, name: NodeJS.Signals): void {
  try {
    process.kill(-(child.pid as number), name);
  } catch {
    // The group is empty, or the system has no process groups.
    child.kill(name);
  }
}

/** Ends a program that still runs, with all that it started. */
async function stop(child: ChildProcess): Promise<void> {
  if (child.pid === undefined || child.exitCode !== null || child.signalCode !== null) return;
  const exited = once(child, "exit");
  const tree = new ProcessTree(child.pid);
  tree.scan();
  signalGroup(child, "SIGTERM");
  await Promise.race([exited, sleep(EXIT_GRACE_MS)]);
  tree.kill();
  child.kill("SIGKILL");
  await exited;
}

export function runProgram(options: CliDriverOptions, call: CliCall, toolCall: ToolCall): Promise<unknown> {
  const { input, signal, idempotencyKey, attempt } = toolCall;
  const settings = new DriverSettings(options.id);
  return settings.guard(async () => {
    const env = settings.environment("env", options.env);
    const program = settings.program("command", options.command, env);
    const cwd = call.cwd?.(input) ?? (options.cwd && settings.plain("cwd", options.cwd));
    settings.checkFolder(cwd);
    const args = argumentsOf(call, input);
    const stdin = call.stdin?.(input);
    const what = `${basename(program)}, for "${call.tool.id}",`;

    signal.throwIfAborted();
    const child = spawn(program, args, {
      cwd,
      env: { ...env, PERDURE_IDEMPOTENCY_KEY: idempotencyKey, PERDURE_ATTEMPT: String(attempt) },
      detached: process.platform !== "win32",
      windowsHide: true,
    });
    // A spawn that fails may leave no pipes to listen on.
    await once(child, "spawn");
    const stderr = new StderrTail();
    child.stderr.setEncoding("utf8").on("data", stderr.append);
    // Processes that the program left in the background would keep its pipes open.
    child.on("exit", () => signalGroup(child, "SIGKILL"));
    try {
      // A program may exit without reading its input, which is no error.
      child.stdin.on("error", () => {}).end(stdin);
      const [stdout, [exitCode, killedBy]] = await Promise.all([
        readBounded(what, child.stdout, options.maxBytes),
        once(child, "exit", { signal }),
        finished(child.stderr, { signal }),
      ]);
      const { okExitCodes = [0], retryExitCodes = [EX_TEMPFAIL], output = ({ stdout }) => stdout } = call;
      if (okExitCodes.includes(exitCode)) {
        return output({
          stdout: settings.redactor.mask(stdout.toString()),
          stderr: settings.redactor.mask(stderr.text),
          exitCode,
        });
      }
      const excerpt = settings.excerpt(stripVTControlCharacters(stderr.text.trim() || stdout.toString()), "end");
      if (killedBy !== null) {
        throw new FaultError({ code: "killed", message: `${what} got ${killedBy}${excerpt}`, retryable: "if-safe" });
      }
      throw new FaultError({
        code: `exit_${exitCode}`,
        message: `${what} exited with ${exitCode}${excerpt}`,
        retryable: retryExitCodes.includes(exitCode) ? "yes" : "no",
        data: { exit_code: exitCode },
      });
    } finally {
      await stop(child);
      for (const pipe of child.stdio) pipe?.destroy();
    }
  });
}
