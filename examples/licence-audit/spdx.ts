/**
 * Whether the allowed licences satisfy an SPDX expression, such as `(MIT OR GPL-3.0-only) AND Zlib`.
 * What is no valid expression, such as `Apache 2`, is allowed only if the list has those very words.
 */
export function isAllowed(expression: string, allowed: readonly string[]): boolean {
  const listed = new Set(allowed.map((licence) => tokensOf(licence).join(" ")));
  const tokens = tokensOf(expression);
  if (listed.has(tokens.join(" "))) return true;

  let at = 0;
  let valid = true;

  function take(token: string): boolean {
    if (tokens[at] !== token) return false;
    at++;
    return true;
  }

  function id(): string {
    const token = tokens[at++] ?? "";
    if (["", "(", ")", "or", "and", "with"].includes(token)) valid = false;
    return token;
  }

  // From the loosest operator to the tightest. Each side is read before it is judged, so that no token is skipped.
  function anyOf(): boolean {
    const sides = [allOf()];
    while (take("or")) sides.push(allOf());
    return sides.includes(true);
  }

  function allOf(): boolean {
    const sides = [one()];
    while (take("and")) sides.push(one());
    return !sides.includes(false);
  }

  function one(): boolean {
    if (take("(")) {
      const inner = anyOf();
      if (!take(")")) valid = false;
      return inner;
    }
    const licence = id();
    // A rider may take rights away, as `Commons-Clause` does, so the list must name the pair.
    if (take("with")) return listed.has(`${licence} with ${id()}`);
    // "This version or any later" includes this version.
    const version = licence.replace(/(\+|-or-later|-only)$/, "");
    return [licence, version, `${version}-only`].some((name) => listed.has(name));
  }

  return anyOf() && valid && at === tokens.length;
}

function tokensOf(expression: string): string[] {
  return expression.toLowerCase().match(/[()]|[^\s()]+/g) ?? [];
}
