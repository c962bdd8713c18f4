import { RunError } from "../../../contracts/errors.js";
import { describeValue } from "../../../contracts/text.js";
import type { CliCall } from "./driver.js";

/**
 * Returns the arguments of one call. It refuses a value from the tool's input that the program would read as a flag.
 */
export function argumentsOf({ tool, args = [] }: CliCall, input: unknown): string[] {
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
