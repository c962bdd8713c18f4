import { RunError } from "../../../contracts/errors.js";
import type { ToolCall } from "../../../definition/tool.js";
import { withoutFetchTimeouts } from "../../../internals/undici-timeouts.js";
import { readBounded } from "../bounded-output.js";
import { DriverSettings } from "../settings.js";
import type { HttpCall, HttpDriverOptions } from "./driver.js";
import { networkFault, statusFault } from "./faults.js";
import { type HttpRequest, requestOf } from "./request.js";

const MOST_REDIRECTS = 5;

/**
 * Follows only the redirects that keep the origin and the method. By itself, `fetch` would carry an API key's header to
 * another origin, and turn a POST into a GET.
 */
async function fetchWithinOrigin({ url, ...init }: HttpRequest, signal: AbortSignal): Promise<Response> {
  const followed = init.method === "GET" || init.method === "HEAD" ? [301, 302, 303, 307, 308] : [307, 308];
  for (let at = url, redirects = 0; ; redirects++) {
    const response = await withoutFetchTimeouts(() => fetch(at, { ...init, signal, redirect: "manual" }));
    const location = followed.includes(response.status) ? response.headers.get("location") : null;
    if (location === null || !URL.canParse(location, at.href) || redirects === MOST_REDIRECTS) return response;
    at = new URL(location, at);
    if (at.origin !== url.origin) return response;
    await response.body?.cancel();
  }
}

function decode(bytes: Buffer, contentType: string): string {
  try {
    return new TextDecoder(/charset="?([\w-]+)/i.exec(contentType)?.[1]).decode(bytes);
  } catch {
    // An unknown charset.
    return bytes.toString();
  }
}

export function send(options: HttpDriverOptions, call: HttpCall, toolCall: ToolCall): Promise<unknown> {
  const settings = new DriverSettings(options.id);
  return settings.guard(async () => {
    const request = requestOf(options, call, toolCall, settings);
    // Errors name only the origin, since a webhook keeps its secret in the path or the query.
    const what = `the ${request.method} of "${call.tool.id}" to ${request.url.origin}`;
    const offline = (error: unknown): never => {
      toolCall.signal.throwIfAborted();
      throw RunError.is(error) ? error : networkFault(what, error);
    };
    const response = await fetchWithinOrigin(request, toolCall.signal).catch(offline);
    const { status } = response;
    const headers = settings.redactor.maskJson(Object.fromEntries(response.headers));
    const { "content-type": type = "" } = headers;
    const text = response.body
      ? decode(await readBounded(what, response.body, options.maxBytes).catch(offline), type)
      : "";

    if (!response.ok && !call.okStatuses?.includes(status)) {
      const detail = status < 400 ? ", a redirect that is not followed" : settings.excerpt(text);
      throw statusFault(status, `${what} got ${status}${detail}`, headers["retry-after"]);
    }
    let body: unknown = settings.redactor.mask(text);
    if (/[/+]json\b/i.test(type)) {
      try {
        body = text === "" ? undefined : settings.redactor.maskJson(JSON.parse(text));
      } catch {
        throw new RunError("output_invalid", `${what} got a reply that claims to be JSON${settings.excerpt(text)}`);
      }
    }
    return call.output === undefined ? body : call.output({ status, headers, body });
  });
}
