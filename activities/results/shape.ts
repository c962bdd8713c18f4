// Only Node imports this file. In the sandbox zod would be frozen with the engine, and load in every bundle.
import { z } from "zod";
import { isRecord, type Json } from "../../contracts/json.js";
import { type ResultReply, resultLimits } from "../../contracts/results/result-ir.js";
import { clip, describeValue, listChoices } from "../../contracts/text.js";
import { fieldPath } from "../../contracts/values.js";

/** Models write `null` for a field that they have nothing to put in, so it counts as absent. */
const withoutNulls = (value: unknown): unknown =>
  isRecord(value) ? Object.fromEntries(Object.entries(value).filter(([, member]) => member !== null)) : value;

const lenient = <S extends z.ZodType>(schema: S): z.ZodType<z.output<S>> => z.preprocess(withoutNulls, schema);

const listOf = <T>(entry: z.ZodType<T>): z.ZodType<T[]> =>
  z
    .array(entry)
    .max(resultLimits.entries)
    .default(() => []);

const path = z.string().min(1).max(resultLimits.pathLength);

const evidence = lenient(z.object({ path, section: z.string().optional(), observed: z.string().optional() }));

const witness = z.discriminatedUnion("polarity", [
  z.strictObject({
    polarity: z.literal("positive"),
    data: z.custom<Json>((data) => data !== undefined, "is missing; give the solution, as JSON"),
    evidence: evidence.optional(),
  }),
  z.discriminatedUnion("basis", [
    z.strictObject({
      polarity: z.literal("negative"),
      basis: z.literal("search"),
      nodes_explored: z.int().min(1),
      search_exhausted: z.literal(true, "must be true; a search that is not exhausted shows nothing").optional(),
      evidence: evidence.optional(),
    }),
    z.strictObject({
      polarity: z.literal("negative"),
      basis: z.literal("proof"),
      argument: z.string().regex(/\S/, "is empty; give the proof"),
      evidence: evidence.optional(),
    }),
  ]),
]);

const resultIr = z.object({
  files: listOf(lenient(z.object({ filename: path, satisfies: listOf(z.string()), evidence }))),
  reconciliation: listOf(
    z.object({ requirement: z.string(), status: z.enum(["satisfied", "partial", "open"]), evidence }),
  ),
  open_defects: listOf(
    lenient(z.object({ description: z.string(), id: z.string().optional(), evidence: evidence.optional() })),
  ),
  witness: lenient(witness).optional(),
});

const reply: z.ZodType<ResultReply> = lenient(
  z.discriminatedUnion("kind", [
    z.strictObject({ kind: z.literal("RESULT"), body: z.string(), result_ir: lenient(resultIr) }),
    z.strictObject({ kind: z.enum(["REQUEST_INPUT", "BLOCKED_BY_HIGHER_PRIORITY"]), body: z.string() }),
  ]),
);

const oneOf = (choices: readonly unknown[]): string =>
  `must be one of ${listChoices(choices.map((choice) => JSON.stringify(choice)))}`;

/** Words an issue so that a model can see what to change. For other issues, zod's own message is used. */
function explain(issue: z.core.$ZodRawIssue): string | undefined {
  const found = (value: unknown): string => `but is ${value === undefined ? "missing" : describeValue(value)}`;
  if (issue.code === "invalid_type") {
    const wanted = issue.expected === "int" ? "integer" : issue.expected;
    return `must be ${/^[aeiou]/.test(wanted) ? "an" : "a"} ${wanted}, ${found(issue.input)}`;
  }
  if (issue.code === "invalid_value") return `${oneOf(issue.values)}, ${found(issue.input)}`;
  if (issue.code !== "invalid_union" || !Array.isArray(issue.options) || !isRecord(issue.input)) return undefined;
  return `${oneOf(issue.options)}, ${found(issue.input[String(issue.discriminator)])}`;
}

function errorsOf(issue: z.core.$ZodIssue): string[] {
  const field = (...keys: string[]): string => clip(fieldPath("", [...issue.path, ...keys]), 200) || "reply";
  if (issue.code !== "unrecognized_keys") return [`${field()}: ${issue.message}`];
  return issue.keys.map((key) => `${field(key)}: is not a field here; remove it`);
}

/** Returns the reply with its defaults, or every error in its shape, each beginning with its field. */
export function checkShape(given: unknown): { reply: ResultReply } | { errors: string[] } {
  const parsed = reply.safeParse(given, { error: explain });
  return parsed.success ? { reply: parsed.data } : { errors: parsed.error.issues.flatMap(errorsOf) };
}
