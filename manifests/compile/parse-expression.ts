import { parseReference, type Reference } from "../../contracts/references.js";
import type { Checked } from "../../contracts/schema.js";
import { clip } from "../../contracts/text.js";

const MAX_LENGTH = 2_000;
const MAX_DEPTH = 50;

// The binary operators, from the lowest precedence to the highest.
const levels = [["||"], ["&&"], ["==", "!="], ["<", "<=", ">", ">="]] as const;

export type Operator = (typeof levels)[number][number];

export type Expression =
  | { value: string | number | boolean | null }
  | { reference: Reference }
  | { not: Expression }
  | { operator: Operator; left: Expression; right: Expression };

// A run of operator characters or of word characters is one token, so that a mistake such as === is quoted whole.
const TOKEN = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[!<>]?=+|&+|\|+|[\p{L}\p{M}\p{N}_@$.+-]+|\S/gsu;
const NUMBER = /^-?(?:\d+(?:\.\d+)?|\.\d+)(?:e[+-]?\d+)?$/i;
const ESCAPES = new Map(Object.entries({ n: "\n", r: "\r", t: "\t", '"': '"', "'": "'", "\\": "\\", "/": "/" }));
const MEANT = new Map(
  Object.entries({ "=": "==", "===": "==", "!==": "!=", "&": "&&", "|": "||", and: "&&", or: "||", not: "!" }),
);

class ExpressionError extends Error {}

class Parser {
  private position = 0;
  private depth = 0;

  constructor(private readonly tokens: RegExpExecArray[]) {}

  whole(): Expression {
    const expression = this.binary(0);
    if (this.peek() !== undefined) throw this.unexpected("an operator (== != < <= > >= && ||)");
    return expression;
  }

  private binary(level: number): Expression {
    const operators: readonly Operator[] | undefined = levels[level];
    if (operators === undefined) return this.operand();
    let left = this.binary(level + 1);
    for (let count = 0; ; count++) {
      const operator = operators.find((candidate) => candidate === this.peek());
      if (operator === undefined) return left;
      if (count > 0 && operators.length > 1) throw new ExpressionError("comparisons do not chain: join them with &&");
      this.position++;
      left = { operator, left, right: this.binary(level + 1) };
    }
  }

  private operand(): Expression {
    const token = this.peek();
    if (token !== "!" && token !== "(") {
      const atom = token === undefined ? undefined : readAtom(token);
      if (atom === undefined) throw this.unexpected("a reference, a number, text in quotes, true, false or null");
      this.position++;
      return atom;
    }
    if (++this.depth > MAX_DEPTH) throw new ExpressionError(`it nests more than ${MAX_DEPTH} deep`);
    this.position++;
    const inner = token === "!" ? { not: this.operand() } : this.binary(0);
    if (token === "(") {
      if (this.peek() !== ")") throw this.unexpected('")"');
      this.position++;
    }
    this.depth--;
    return inner;
  }

  private peek(): string | undefined {
    return this.tokens[this.position]?.[0];
  }

  private unexpected(wanted: string): ExpressionError {
    const token = this.tokens[this.position];
    if (token === undefined) return new ExpressionError(`it ends where ${wanted} should follow`);
    const where = `at character ${token.index + 1}`;
    if (token[0] === '"' || token[0] === "'") return new ExpressionError(`the quote ${where} is never closed`);
    const meant = MEANT.get(token[0].toLowerCase());
    const found = JSON.stringify(clip(token[0], 40));
    return new ExpressionError(`expected ${wanted} ${where}, but found ${found}${meant ? `. Write ${meant}` : ""}`);
  }
}

function readAtom(token: string): Expression | undefined {
  if (token === "true" || token === "false") return { value: token === "true" };
  if (token === "null") return { value: null };
  if (NUMBER.test(token)) return { value: Number(token) };
  if (token.length > 1 && (token.startsWith('"') || token.startsWith("'"))) return { value: readString(token) };
  if (!token.startsWith("$")) return undefined;
  const parsed = parseReference(token);
  if (parsed.problem !== undefined) throw new ExpressionError(parsed.problem);
  return { reference: parsed.value };
}

function readString(token: string): string {
  const text = token.slice(1, -1).replace(/\\(u[\da-fA-F]{4}|.)/gsu, (whole, code: string) => {
    const character = code.length === 5 ? String.fromCharCode(Number.parseInt(code.slice(1), 16)) : ESCAPES.get(code);
    if (character === undefined) throw new ExpressionError(`${whole} is not an escape. For a backslash, write \\\\`);
    return character;
  });
  return text.startsWith("$$") ? text.slice(1) : text;
}

/** Parses the `when` of a branch or the `while` of a loop. YAML may already have read it as a boolean. */
export function parseExpression(source: string | boolean): Checked<Expression> {
  if (typeof source === "boolean") return { value: { value: source } };
  if (source.length > MAX_LENGTH) return { problem: `it is longer than ${MAX_LENGTH} characters` };
  try {
    return { value: new Parser([...source.matchAll(TOKEN)]).whole() };
  } catch (error) {
    if (error instanceof ExpressionError) return { problem: error.message };
    throw error;
  }
}

export function referencesOf(expression: Expression): Reference[] {
  if ("reference" in expression) return [expression.reference];
  if ("not" in expression) return referencesOf(expression.not);
  return "operator" in expression ? [...referencesOf(expression.left), ...referencesOf(expression.right)] : [];
}
