type Environment = Readonly<Record<string, string | undefined>>;

const MASK = "[redacted]";

const secretName = /(key|token|password|passwd|credentials?|authorization|headers)$|secret/i;

/** Masking a short value, or a plain word such as the password `postgres`, would garble ordinary text. */
const isDistinctive = (value: string): boolean => value.length >= 8 && !/^[a-z]{8,11}$/.test(value);

/** An agent may also print a key from its own login files, which only its look gives away. */
const keyShapes = [
  /\b(?:sk-|AIza|ya29\.|gh[pousr]_|github_pat_|xox[a-z]-|eyJ)[\w.-]{12,}/g,
  /(?<=\b(?:Bearer|Basic) )[\w.~+/=-]{12,}/g,
  /(?<=(?:key|token|secret|password)["']?\s?[:=]\s?["']?)[\w.~+/=-]{8,}/gi,
];

function secretsAmong(settings: readonly (readonly [string, string | undefined])[]): string[] {
  const values = settings.flatMap(([name, value = ""]) => [
    ...(secretName.test(name) ? [value, value.trim(), /\bBearer (\S+)/.exec(value)?.[1] ?? ""] : []),
    /:\/\/[^/:@\s]*:([^/@\s]+)@/.exec(value)?.[1] ?? "",
  ]);
  const forms = values.filter(isDistinctive).flatMap((value) => [value, JSON.stringify(value).slice(1, -1)]);
  // The longest first, in case one holds another.
  return [...new Set(forms)].sort((a, b) => b.length - a.length);
}

/** Keeps keys out of whatever an agent says, since all of that may reach history. */
export class Secrets {
  private readonly values: string[];

  /** Those of the worker's environment, and of a command's own variables and flags. */
  constructor({ env = {}, args = [] }: { env?: Environment; args?: readonly string[] } = {}) {
    const flags = args.flatMap((arg, index) => {
      const [, flag, value = args[index + 1]] = /^(--?[\w-]+)(?:=(.*))?$/s.exec(arg) ?? [];
      return flag === undefined ? [] : [[flag, value] as const];
    });
    this.values = secretsAmong([...Object.entries(process.env), ...Object.entries(env), ...flags]);
  }

  /** Masks known keys alone: in a reply or a permission request, a guess could hide what matters. */
  mask(text: string): string {
    return this.values.reduce((masked, value) => masked.replaceAll(value, MASK), text);
  }

  /** Masks text that comes in pieces. An end that could begin a key waits for the next piece, or for a call with none. */
  maskPieces(pass: (masked: string) => void): (piece?: string) => void {
    let held = "";
    return (piece) => {
      const text = this.mask(held + (piece ?? ""));
      let safe = piece === undefined ? text.length : Math.max(0, text.length - (this.values[0]?.length ?? 0));
      while (safe < text.length && !this.values.some((value) => value.startsWith(text.slice(safe)))) safe++;
      held = text.slice(safe);
      if (safe > 0) pass(text.slice(0, safe));
    };
  }

  /** For errors, where it does no harm to mask too much. */
  maskWidely(text: string): string {
    return keyShapes.reduce((masked, shape) => masked.replace(shape, MASK), this.mask(text));
  }
}
