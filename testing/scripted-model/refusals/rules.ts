// The rules that several providers share. Like each provider's own, they yield a reason for every fault that they find.

/** Half of a surrogate pair can be written in JSON, but no provider can decode it. */
export function* illFormedText(value: unknown, place = "body"): Iterable<string> {
  if (typeof value === "string" && /\p{Surrogate}/u.test(value)) {
    yield `The request body is not valid JSON: a lone surrogate in ${place}`;
  }
  if (typeof value !== "object" || value === null) return;
  for (const [key, inner] of Object.entries(value)) {
    yield* illFormedText(key, `a key of ${place}`);
    yield* illFormedText(inner, `${place}.${key}`);
  }
}

export function* repeated(values: unknown[], what: string): Iterable<string> {
  const seen = new Set<unknown>();
  for (const value of values) {
    if (seen.has(value)) yield `${what} must be unique, and ${JSON.stringify(value)} is repeated`;
    seen.add(value);
  }
}

export function* mismatched(values: unknown[], pattern: RegExp, what: string): Iterable<string> {
  for (const value of values) {
    if (typeof value === "string" && pattern.test(value)) continue;
    yield `${what} must match the pattern ${pattern.source}, and ${JSON.stringify(value)} does not`;
  }
}

/** Every call has one result, and every result has a call. Both are given by their ids. */
export function* unpaired(calls: unknown[], results: unknown[], place: string): Iterable<string> {
  for (const id of calls) if (!results.includes(id)) yield `${place}: the tool call ${id} has no result after it`;
  for (const id of results) if (!calls.includes(id)) yield `${place}: the tool result ${id} has no call before it`;
  yield* repeated(results, `${place}: the ids of tool results`);
}

export function* invalidToolNames(names: unknown[], pattern: RegExp, chosen: unknown[]): Iterable<string> {
  yield* mismatched(names, pattern, "tools: names");
  yield* repeated(names, "tools: names");
  for (const name of chosen) {
    if (name !== undefined && !names.includes(name)) yield `the chosen tool ${name} is not among the tools`;
  }
}
