// Node's `fetch` gives up after five silent minutes. That looks like a dropped connection, so a slow call of a
// model or a tool would be sent twice. `fetch` has no option for it. A dispatcher has, but its interface differs between
// Node's versions, and a model from the user's config calls `fetch` by itself.
//
// This relies on the fields `headersTimeout` and `bodyTimeout` of the request that undici publishes on its diagnostics
// channel, which it reads later, in place of the dispatcher's. The request still goes through the global dispatcher,
// which is where a user's proxy is set.
import { AsyncLocalStorage } from "node:async_hooks";
import { subscribe } from "node:diagnostics_channel";

const untimed = new AsyncLocalStorage<true>();

subscribe("undici:request:create", (message) => {
  if (untimed.getStore())
    Object.assign((message as { request: object }).request, { headersTimeout: 0, bodyTimeout: 0 });
});

/** Runs `work`, whose calls of `fetch` wait for a silent server until their own signal aborts. */
export const withoutFetchTimeouts = <T>(work: () => T): T => untimed.run(true, work);
