/**
 * Returns the API keys that an AI SDK model sends, so that an error which repeats one can be masked. A model from the
 * config may have its key from anywhere, such as a vault, and the SDK has no public way to read it back.
 *
 * This relies on the private field `config.headers`, in which the SDK's providers keep either the headers of a request
 * or a function that returns them. A model without that field, or whose key cannot be loaded, gives no keys.
 */
export async function apiKeysOf(model: object): Promise<string[]> {
  try {
    const { headers } = (model as { config: { headers: unknown } }).config;
    return Object.entries(await (typeof headers === "function" ? headers() : headers)).flatMap(([name, value]) =>
      /key|auth|token/i.test(name) && typeof value === "string" ? [value.replace(/^Bearer /, "").trim()] : [],
    );
  } catch {
    return [];
  }
}
