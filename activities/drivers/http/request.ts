import { RunError } from "../../../contracts/errors.js";
import { wellFormedJson } from "../../../contracts/json.js";
import { describeValue } from "../../../contracts/text.js";
import type { ToolCall } from "../../../definition/tool.js";
import type { DriverSettings } from "../settings.js";
import type { HttpCall, HttpDriverOptions } from "./driver.js";

export interface HttpRequest {
  url: URL;
  method: string;
  headers: Headers;
  body?: RequestInit["body"];
}

const invalid = ({ tool }: HttpCall, problem: string): RunError =>
  new RunError("input_invalid", `tool "${tool.id}": ${problem}`);

function pathOf(call: HttpCall, input: unknown): string {
  if (typeof call.path !== "function") return call.path?.replace(/^\//, "") ?? "";
  const segments = call.path(input);
  if (!Array.isArray(segments)) {
    throw invalid(call, `"path" must give an array of segments, but gave ${describeValue(segments)}`);
  }
  const escaped = segments.map((segment, index) => {
    // "." and ".." are refused, because escaping does not help: URLs read "%2E%2E" as "..".
    const fit = typeof segment === "number" || (typeof segment === "string" && !/^\.{0,2}$|\p{Cs}/u.test(segment));
    if (!fit) throw invalid(call, `segment ${index} of the path cannot be ${describeValue(segment)}`);
    return encodeURIComponent(segment);
  });
  return escaped.join("/");
}

function urlOf(base: URL, call: HttpCall, input: unknown): URL {
  const url = new URL(base);
  const path = pathOf(call, input);
  if (path !== "") url.pathname = `${base.pathname.replace(/\/$/, "")}/${path}`;
  for (const [key, given] of Object.entries(call.query?.(input) ?? {})) {
    for (const value of [given ?? []].flat()) {
      if (typeof value === "object") throw invalid(call, `the query's "${key}" cannot be ${describeValue(value)}`);
      url.searchParams.append(key, String(value));
    }
  }
  return url;
}

/** Checks and builds headers. The error for a bad one leaves its value out, since that may be a secret. */
export function headersOf(given: Record<string, string | undefined>, owner: string): Headers {
  const headers = new Headers();
  for (const [name, value] of Object.entries(given)) {
    if (value === undefined) continue;
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name) || !/^[\t\x20-\x7e\x80-\xff]*$/.test(value)) {
      throw new RunError(
        "input_invalid",
        `${owner}: the header ${JSON.stringify(name)} holds a line break, or another character that a header cannot carry`,
      );
    }
    headers.set(name, value);
  }
  return headers;
}

export function requestOf(
  options: HttpDriverOptions,
  call: HttpCall,
  { input, idempotencyKey }: ToolCall,
  settings: DriverSettings,
): HttpRequest {
  const { idempotencyHeader = "Idempotency-Key" } = options;
  const { method = call.body === undefined ? "GET" : "POST" } = call;
  const url = urlOf(settings.url("baseUrl", options.baseUrl), call, input);
  const headers = headersOf(
    {
      ...(idempotencyHeader && method !== "GET" && method !== "HEAD" && { [idempotencyHeader]: idempotencyKey }),
      ...settings.secret("headers", options.headers),
      ...call.headers?.(input),
    },
    `tool "${call.tool.id}"`,
  );
  const body = call.body?.(input);
  if (body === undefined || typeof body === "string" || body instanceof Uint8Array || body instanceof URLSearchParams) {
    return { url, method, headers, body: body as RequestInit["body"] };
  }
  if (!headers.has("content-type")) headers.set("content-type", "application/json");
  return { url, method, headers, body: wellFormedJson(body) };
}
