/** Shorter values are words, such as the "ollama" that a local server takes for a key. */
const SHORTEST_SECRET = 8;

/** The shapes of the providers' keys, for one that a config has from somewhere other than the environment. */
const KEY_SHAPES = /\b(sk-[\w*-]{8,}|AIza[\w-]{20,}|(?<=Bearer )[\w.~+/=-]{8,})/g;

/** Removes keys from a provider's words, which may quote the request that it refused. */
export function redact(text: string, known: readonly unknown[] = []): string {
  const named = Object.entries(process.env).filter(([name]) => /KEY|TOKEN|SECRET|PASSWORD/i.test(name));
  return [...named.map(([, value]) => value), ...known]
    .flatMap((value) => (typeof value === "string" ? [value.replace(/^Bearer /, "").trim()] : []))
    .filter((secret) => secret.length >= SHORTEST_SECRET)
    .sort((a, b) => b.length - a.length)
    .reduce((clean, secret) => clean.replaceAll(secret, "[redacted]"), text)
    .replace(KEY_SHAPES, "[redacted]");
}

/** The values of the headers that carry a model's key. The AI SDK's providers all keep them in `config.headers`. */
export async function keysOf(sdk: object): Promise<unknown[]> {
  try {
    const { headers } = (sdk as { config: { headers: unknown } }).config;
    const sent = Object.entries(await (typeof headers === "function" ? headers() : headers));
    return sent.filter(([name]) => /key|auth|token/i.test(name)).map(([, value]) => value);
  } catch {
    return [];
  }
}
