import { isRecord } from "../contracts/json.js";

const MASK = "[redacted]";

/** Masking a shorter value would garble ordinary text. */
export const SHORTEST_SECRET = 8;

/** The names of variables and flags that hold a secret, and of those that only may, such as `SSH_KEY_PATH`. */
const SECRET_NAME = /(key|token|password|passwd|credentials?|authorization|headers)$|secret/i;
const SUSPECT_NAME = /key|token|password/i;

/** A password such as `postgres` is also a word that an output may use. */
const PLAIN_WORD = /^[a-z]{8,11}$/;

/** What keys look like. These catch a key that the worker never saw, such as one from an agent's login files. */
const KEY_SHAPES = [
  /\bsk-[\w.*-]{8,}/g,
  /\b(?:AIza|ya29\.|gh[pousr]_|github_pat_|xox[a-z]-|eyJ)[\w.-]{12,}/g,
  /(?<=Bearer )[\w.~+/=-]{8,}/g,
  /(?<=\bBasic )[\w.~+/=-]{12,}/g,
  /(?<=(?:key|token|secret|password)["']?\s?[:=]\s?["']?)[\w.~+/=-]{8,}/gi,
];

/** Every match is found in the original text, so that masking one secret cannot break up another that overlaps it. */
function replaceMatches(text: string, secrets: Iterable<string>, shapes: RegExp[] = []): string {
  const spans: [start: number, end: number][] = [];
  for (const secret of secrets) {
    for (let at = text.indexOf(secret); at >= 0; at = text.indexOf(secret, at + secret.length)) {
      spans.push([at, at + secret.length]);
    }
  }
  for (const shape of shapes)
    for (const match of text.matchAll(shape)) spans.push([match.index, match.index + match[0].length]);
  let [masked, done] = ["", 0];
  for (const [start, end] of spans.sort(([a], [b]) => a - b)) {
    if (start >= done) masked += text.slice(done, start) + MASK;
    done = Math.max(done, end);
  }
  return masked + text.slice(done);
}

type RedactedCommand = { env?: Record<string, string | undefined>; args?: readonly string[] };

/**
 * Removes secrets from what a provider, a coding agent, a server or a program sends back, since all of that may reach
 * history. It knows the secrets in the worker's environment, in the `env` and `args` of a command, and those given to
 * `add`.
 *
 * There are two strengths. An output is data, where a wrong guess would hide what a step or an approver needs, so
 * `mask` removes only values that are known to be secret and are unlikely to occur by chance. In an error it does no
 * harm to hide too much, so `maskError` also removes what only may be a secret, and whatever looks like a key.
 */
export class Redactor {
  private readonly inOutputs = new Set<string>();
  private readonly inErrors = new Set<string>();

  constructor({ env = {}, args = [] }: RedactedCommand = {}, inherited: RedactedCommand["env"] = process.env) {
    const flags = args.flatMap((arg, index) => {
      const [, flag, value = args[index + 1]] = /^(--?[\w-]+)(?:=(.*))?$/s.exec(arg) ?? [];
      return flag === undefined ? [] : [[flag, value] as const];
    });
    for (const [name, value = ""] of [...Object.entries(inherited), ...Object.entries(env), ...flags]) {
      this.addFound(/:\/\/[^/:@\s]*:([^/@\s]+)@/.exec(value)?.[1], true);
      const certain = SECRET_NAME.test(name);
      if (!certain && !SUSPECT_NAME.test(name)) continue;
      for (const part of [value, value.trim(), /\bBearer +(\S+)/.exec(value)?.[1]]) this.addFound(part, certain);
    }
  }

  /**
   * Adds a value that the caller knows to be secret, also as JSON and URLs escape it. It is masked in errors however
   * short it is.
   */
  add(secret: string, inOutputs = true): void {
    if (secret === "") return;
    for (const spelling of [secret, JSON.stringify(secret).slice(1, -1), encodeURIComponent(secret.toWellFormed())]) {
      this.inErrors.add(spelling);
      if (inOutputs && spelling.length >= SHORTEST_SECRET) this.inOutputs.add(spelling);
    }
  }

  mask(text: string): string {
    return replaceMatches(text, this.inOutputs);
  }

  maskError(text: string, shapes = KEY_SHAPES): string {
    return replaceMatches(text, this.inErrors, shapes);
  }

  /** Masks every string in parsed JSON, and with `keys` the keys of its objects too. */
  maskJson<T>(value: T, keys = false): T {
    if (this.inOutputs.size === 0) return value;
    if (typeof value === "string") return this.mask(value) as T;
    if (Array.isArray(value)) return value.map((entry) => this.maskJson(entry, keys)) as T;
    if (!isRecord(value)) return value;
    const members = Object.entries(value).map(([key, member]) => [
      keys ? this.mask(key) : key,
      this.maskJson(member, keys),
    ]);
    return Object.fromEntries(members) as T;
  }

  /**
   * Returns a function that takes text in pieces and passes it on masked. An ending that could be the start of a secret
   * is kept back until the next piece, or until the function is called with none.
   */
  maskStream(pass: (masked: string) => void): (piece?: string) => void {
    const secrets = [...this.inOutputs];
    const longest = Math.max(0, ...secrets.map(({ length }) => length));
    let pending = "";
    return (piece) => {
      const text = this.mask(pending + (piece ?? ""));
      let safe = piece === undefined ? text.length : Math.max(0, text.length - longest);
      while (safe < text.length && !secrets.some((secret) => secret.startsWith(text.slice(safe)))) safe++;
      pending = text.slice(safe);
      if (safe > 0) pass(text.slice(0, safe));
    };
  }

  private addFound(value: string | undefined = "", certain: boolean): void {
    if (value.length >= SHORTEST_SECRET) this.add(value, certain && !PLAIN_WORD.test(value));
  }
}
