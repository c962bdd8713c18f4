import { isRecord } from "../../../contracts/json.js";
import { callable, integerFrom, listOf, name, required, rule } from "../../../contracts/rules.js";
import type { Driver } from "../../../definition/driver.js";
import type { Tool } from "../../../definition/tool.js";
import {
  type DriverOptions,
  describeDriver,
  type FromInput,
  type Setting,
  setting,
  type ToOutput,
} from "../describe-driver.js";

type Values = string | number | readonly (string | number)[] | undefined;

/**
 * One entry of `args`. A string is passed as it is, and may be a flag. What a function returns is data, and never
 * becomes a flag. A `flag` is joined to its value, as in `--grep=text`, or stands alone for `true`.
 */
export type Argument<T extends Tool = Tool> =
  string | FromInput<T, Values> | { flag: string; value: FromInput<T, Values | boolean> };

export interface CliReply {
  stdout: string;
  /** The last 64,000 characters of stderr. */
  stderr: string;
  exitCode: number;
}

export interface CliCall<T extends Tool = Tool> {
  tool: T;
  args?: readonly Argument<T>[];
  stdin?: FromInput<T, string | Uint8Array>;
  /** Overrides the driver's `cwd`. */
  cwd?: FromInput<T, string>;
  /** Default: `[0]`. */
  okExitCodes?: readonly number[];
  /** The exit codes after which another attempt may succeed. Default: `[75]`, which is `EX_TEMPFAIL`. */
  retryExitCodes?: readonly number[];
  /** Default: stdout. */
  output?: ToOutput<T, CliReply>;
}

export interface CliDriverOptions<Tools extends readonly Tool[] = readonly Tool[]> extends DriverOptions {
  /** A program's name or path. No shell reads it. */
  command: Setting;
  cwd?: Setting;
  env?: Record<string, Setting>;
  /** The most bytes of stdout that a call may give. Default: 16 MiB. */
  maxBytes?: number;
  calls: { readonly [K in keyof Tools]: CliCall<Tools[K]> };
}

const argument = rule(
  "a string, a function or { flag, value }",
  (value) =>
    typeof value === "string" ||
    callable.holds(value) ||
    (isRecord(value) && name.holds(value.flag) && callable.holds(value.value)),
);

/** Defines a driver that runs a program, with a list of arguments, for each call. */
export function cliDriver<Tools extends readonly Tool[]>(given: CliDriverOptions<Tools>): Driver {
  const options = given as unknown as CliDriverOptions;
  return describeDriver(options, {
    factory: "cliDriver",
    kind: "cli",
    rules: { command: required(setting), cwd: setting, env: setting, maxBytes: integerFrom(1) },
    callRules: {
      args: listOf(argument),
      stdin: callable,
      cwd: callable,
      okExitCodes: listOf(integerFrom(0)),
      retryExitCodes: listOf(integerFrom(1)),
      output: callable,
    },
    execute: async (call, toolCall) => (await import("./run-program.js")).runProgram(options, call, toolCall),
  });
}
