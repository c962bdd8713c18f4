/** A compatible server may give no stop reason. Then only `[DONE]` tells a whole reply from one that broke off. */
export function watchForDone(send = fetch): { fetch: typeof fetch; ended(): boolean } {
  let tail = "";
  const watch = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      tail = (tail + Buffer.from(chunk.subarray(-32)).toString("latin1")).slice(-32);
      controller.enqueue(chunk);
    },
  });
  return {
    async fetch(input, init) {
      const response = await send(input, init);
      return response.ok && response.body !== null
        ? new Response(response.body.pipeThrough(watch), response)
        : response;
    },
    ended: () => /\ndata: ?\[DONE\]\s*$/.test(tail),
  };
}
