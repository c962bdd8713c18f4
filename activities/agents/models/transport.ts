interface Dispatcher {
  dispatch(options: object, handler: unknown): boolean;
}

/** Where Node's `fetch` keeps its dispatcher, up to undici 7. A user's proxy agent goes there too. */
const GLOBAL_DISPATCHER = Symbol.for("undici.globalDispatcher.1");

const untimed: Dispatcher = {
  dispatch: (options, handler) =>
    (Reflect.get(globalThis, GLOBAL_DISPATCHER) as Dispatcher).dispatch(
      { ...options, headersTimeout: 0, bodyTimeout: 0 },
      handler,
    ),
};

/**
 * Node's `fetch` gives up after five silent minutes, which would look like a dropped connection, and a slow call
 * would be sent and paid for twice. The step's `timeoutMs` is the only limit.
 */
export const patientFetch: typeof fetch = (input, init) =>
  fetch(
    input,
    Number.parseInt(process.versions.undici ?? "", 10) <= 7 ? { ...init, dispatcher: untimed as never } : init,
  );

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
      const response = await patientFetch(input, init);
      return response.ok && response.body !== null
        ? new Response(response.body.pipeThrough(watch), response)
        : response;
    },
    ended: () => /\ndata: ?\[DONE\]\s*$/.test(tail),
  };
}
