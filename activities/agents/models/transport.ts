import type { Dispatcher } from "undici";

/** From undici 8 on, Node's `fetch` needs a dispatcher of another interface than the one that is made here. */
const TAKES_DISPATCHER = Number.parseInt(process.versions.undici ?? "", 10) <= 7;

/**
 * Node's `fetch` gives up after five silent minutes, which would look like a dropped connection, so a slow call would
 * be sent and paid for twice. This one leaves the step's `timeoutMs` as the only limit. It still sends the request
 * through the global dispatcher, which is where a user's proxy is set.
 */
export const untimedFetch: typeof fetch = async (input, init) => {
  if (!TAKES_DISPATCHER) return fetch(input, init);
  const { getGlobalDispatcher } = await import("undici");
  const dispatch: Dispatcher["dispatch"] = (options, handler) =>
    getGlobalDispatcher().dispatch({ ...options, headersTimeout: 0, bodyTimeout: 0 }, handler);
  return fetch(input, { ...init, dispatcher: { dispatch } as never });
};

/** A compatible server may give no stop reason. Then only `[DONE]` tells a whole reply from one that broke off. */
export function watchForDone(): { fetch: typeof fetch; ended(): boolean } {
  let tail = "";
  const watch = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      tail = (tail + Buffer.from(chunk.subarray(-32)).toString("latin1")).slice(-32);
      controller.enqueue(chunk);
    },
  });
  return {
    async fetch(input, init) {
      const response = await untimedFetch(input, init);
      return response.ok && response.body !== null
        ? new Response(response.body.pipeThrough(watch), response)
        : response;
    },
    ended: () => /\ndata: ?\[DONE\]\s*$/.test(tail),
  };
}
