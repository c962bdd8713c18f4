// The checks of what a caller passes to the client's methods. They run before any request is sent.
import { RunError } from "../contracts/errors.js";
import { anything, checkOptions } from "../contracts/rules.js";
import { byteLength, describeValue, listChoices } from "../contracts/text.js";
import { internalWire } from "../contracts/wire.js";

const ID_BYTES = 255;

/** Throws `input_invalid` unless `holds`. `wanted` completes "must be …". */
export function checkArgument(what: string, value: unknown, wanted: string, holds: boolean): void {
  if (!holds) throw new RunError("input_invalid", `${what} must be ${wanted}, not ${describeValue(value)}`);
}

/** Throws if `options` has a key that is not among `known`. A misspelt option must not mean its default. */
export function checkKeys<Options extends object>(what: string, options: Options, known: (keyof Options)[]): void {
  checkOptions(what, options, Object.fromEntries(known.map((key) => [key, anything])));
}

export function checkId(what: string, id: unknown): void {
  const isId = typeof id === "string" && id !== "" && byteLength(id) <= ID_BYTES;
  checkArgument(what, id, `a string of 1 to ${ID_BYTES} bytes`, isId);
}

export function checkChoice(what: string, value: string, choices: readonly string[]): void {
  checkArgument(what, value, `one of ${listChoices(choices)}`, choices.includes(value));
}

/** Throws unless a user may start a workflow with this id. */
export function checkStartable(workflowId: string): void {
  checkId("a workflow's id", workflowId);
  if (workflowId.startsWith(internalWire.systemPrefix)) {
    throw new RunError("unknown_workflow", `ids that begin with "${internalWire.systemPrefix}" are Perdure's own`);
  }
}
