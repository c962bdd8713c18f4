import type { MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";
import { RunError } from "../../contracts/errors.js";

const DEFAULT_BYTES = 1024 * 1024;

/** Refuses a body by its `Content-Length`, unread. One that states no length is read only as far as the limit. */
export function limitBody(maxBytes: number = DEFAULT_BYTES): MiddlewareHandler {
  return bodyLimit({
    maxSize: maxBytes,
    onError() {
      throw new RunError("body_too_large", `the request's body may have at most ${maxBytes} bytes`);
    },
  });
}
