type Fetch = typeof fetch;

/** An HTTP request that has not been sent, and the `fetch` through which its model would have sent it. */
export interface UnsentRequest {
  url: string;
  headers: RequestInit["headers"];
  body: string;
  fetch: Fetch;
}

/**
 * Returns the request that an AI SDK model would make for a call. Providers count tokens from a request in their own
 * form, which the SDK has no public way to build.
 *
 * This relies on the constructor `(modelId, config)` and the private field `config.fetch`, which the SDK's providers
 * share. `call` is given a copy of the model whose `fetch` only takes note. Its signal has already aborted, so that
 * nothing is sent even if the copy ignores that `fetch`. A model without `config`, as one in middleware is, gives nothing.
 */
export async function requestOf<Model extends { modelId: string }>(
  model: Model,
  call: (copy: Model, abortSignal: AbortSignal) => PromiseLike<unknown>,
): Promise<UnsentRequest | undefined> {
  const { config } = model as { config?: { fetch?: Fetch } };
  if (config === undefined) return undefined;
  const signal = AbortSignal.abort();
  let request: UnsentRequest | undefined;
  const note: Fetch = async (url, { headers, body } = {}) => {
    request = { url: String(url), headers, body: String(body), fetch: config.fetch ?? fetch };
    throw signal.reason;
  };
  try {
    await call(Reflect.construct(model.constructor, [model.modelId, { ...config, fetch: note }]), signal);
  } catch {
    // The call always fails: in `note`, or before it if the model cannot make such a request.
  }
  return request;
}
