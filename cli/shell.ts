/** Quotes a word for a POSIX shell. One with a control character takes the `$'…'` form, which can be printed. */
export function quote(word: string): string {
  if (/^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word)) return word;
  const unprintable = /[\p{Cc}\p{Cf}\p{Noncharacter_Code_Point}]/gu;
  if (word.search(unprintable) < 0) return `'${word.replaceAll("'", "'\\''")}'`;
  const inOctal = (character: string): string =>
    [...Buffer.from(character)].map((byte) => `\\${byte.toString(8).padStart(3, "0")}`).join("");
  return `$'${word.replace(/['\\]/g, "\\$&").replace(unprintable, inOctal)}'`;
}

/** How this program was called: through `npx` or a script, `perdure` is not on the caller's own PATH. */
function invocation(): string {
  const script = process.argv[1] ?? "";
  if (process.env.npm_command !== undefined) return "npx perdure";
  return script.endsWith(".js") ? `node ${quote(script)}` : "perdure";
}

/** A command of ours that can be pasted into a shell. A flag that is `true` has no value, and a list repeats its flag. */
export function shellCommand(
  name: string,
  operands: readonly string[] = [],
  flags: Record<string, string | string[] | true | undefined> = {},
): string {
  const options = Object.entries(flags).flatMap(([flag, value]) => {
    if (value === undefined) return [];
    return value === true ? [`--${flag}`] : [value].flat().flatMap((each) => [`--${flag}`, each]);
  });
  const passesForFlag = operands.some((operand) => operand.startsWith("-"));
  const words = passesForFlag ? [...options, "--", ...operands] : [...operands, ...options];
  return [invocation(), name, ...words.map(quote)].join(" ");
}
