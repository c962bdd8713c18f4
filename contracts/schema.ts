import { messageOf, RunError } from "./errors.js";
import { listChoices } from "./text.js";
import { fieldPath } from "./values.js";

interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

type Verdict<Output> = { readonly value: Output; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

/** The part of the Standard Schema interface that Perdure uses. Every zod schema has it. */
export interface Schema<Input = unknown, Output = Input> {
  readonly "~standard": {
    readonly validate: (value: unknown) => Verdict<Output> | Promise<Verdict<Output>>;
    readonly types?: { readonly input: Input; readonly output: Output } | undefined;
  };
  /** In the sandbox, a driver file's tool has a schema that passes anything. The real one is on the worker. */
  readonly "~standIn"?: true;
}

export type SchemaInput<S extends Schema> = NonNullable<S["~standard"]["types"]>["input"];
export type SchemaOutput<S extends Schema> = NonNullable<S["~standard"]["types"]>["output"];

export function isSchema(value: unknown): value is Schema {
  return typeof (value as Schema | undefined)?.["~standard"]?.validate === "function";
}

export type Checked<T> = { value: T; problem?: undefined } | { problem: string };

/** Returns a value's problems in one line, each with its field under `name`. */
export function describeIssues(issues: readonly Issue[], name: string): string {
  const problems = issues.map(({ path = [], message }) => {
    const keys = path.map((segment) => (typeof segment === "object" ? segment.key : segment));
    return `${fieldPath(name, keys)}: ${message}`;
  });
  return listChoices(problems, 20, "; ");
}

/** Returns the parsed value, or its problems. */
export async function check(schema: Schema | undefined, value: unknown, name: string): Promise<Checked<unknown>> {
  if (schema === undefined) return { value };
  try {
    const verdict = await schema["~standard"].validate(value);
    if (verdict.issues === undefined) return { value: verdict.value };
    return { problem: describeIssues(verdict.issues, name) };
  } catch (error) {
    return { problem: `${name}: its schema threw: ${messageOf(error)}` };
  }
}

/** Returns the parsed input or output of `owner`, or throws `input_invalid` or `output_invalid`. */
export async function parse(
  schema: Schema | undefined,
  value: unknown,
  role: "input" | "output",
  owner: string,
): Promise<unknown> {
  const checked = await check(schema, value, role);
  if (checked.problem !== undefined) throw new RunError(`${role}_invalid`, `${owner}: ${checked.problem}`);
  return checked.value;
}
