import { canonicalJson } from "../../contracts/json.js";
import { type ReferenceSources, readReference } from "../../contracts/references.js";
import { describeValue } from "../../contracts/text.js";
import { asJson } from "./as-json.js";
import type { Expression, Operator } from "./parse-expression.js";

/** Evaluates a condition. An absent value reads as `null`. */
export function isTrue(expression: Expression, sources: ReferenceSources): boolean {
  return Boolean(evaluate(expression, sources));
}

function evaluate(expression: Expression, sources: ReferenceSources): unknown {
  if ("value" in expression) return expression.value;
  if ("reference" in expression) return readReference(expression.reference, sources) ?? null;
  if ("not" in expression) return !isTrue(expression.not, sources);

  const { operator, left, right } = expression;
  if (operator === "&&") return isTrue(left, sources) && isTrue(right, sources);
  if (operator === "||") return isTrue(left, sources) || isTrue(right, sources);
  const [a, b] = [evaluate(left, sources), evaluate(right, sources)];
  if (operator === "==" || operator === "!=") return equal(a, b) === (operator === "==");
  return ordered(operator, a, b);
}

const isNumeric = (value: unknown): value is number | bigint => typeof value === "number" || typeof value === "bigint";

function equal(a: unknown, b: unknown): boolean {
  if (isNumeric(a) && isNumeric(b)) return a <= b && a >= b;
  return canonicalJson(asJson(a)) === canonicalJson(asJson(b));
}

function ordered(operator: Exclude<Operator, "&&" | "||" | "==" | "!=">, left: unknown, right: unknown): boolean {
  if (left === null || right === null) return false;
  const [a, b] = [left, right].map((value) => (typeof value === "object" ? asJson(value) : value));
  // Answering false for "600" >= 500 would send the run down the wrong route with no sign of why.
  if (!(isNumeric(a) && isNumeric(b)) && !(typeof a === "string" && typeof b === "string")) {
    throw new Error(
      `${operator} needs two numbers or two strings, not ${describeValue(left)} and ${describeValue(right)}`,
    );
  }
  return operator === "<" ? a < b : operator === "<=" ? a <= b : operator === ">" ? a > b : a >= b;
}
