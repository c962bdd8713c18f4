import { callable, either, integerFrom, listOf, name, oneOf, required, rule } from "../../../contracts/rules.js";
import type { Driver } from "../../../definition/driver.js";
import type { Tool } from "../../../definition/tool.js";
import {
  type DriverOptions,
  describeDriver,
  type FromInput,
  type Setting,
  setting,
  type ToOutput,
} from "../describe-driver.js";

const methods = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"] as const;

type Scalar = string | number | boolean;

export interface HttpReply {
  status: number;
  /** The headers, by their names in lower case. */
  headers: Record<string, string>;
  /** Parsed if the reply says that it is JSON, and otherwise text. */
  body: unknown;
}

export interface HttpCall<T extends Tool = Tool> {
  tool: T;
  /** Default: `POST` with a `body`, and otherwise `GET`. */
  method?: (typeof methods)[number];
  /** Under `baseUrl`: fixed text, or a function that gives segments, each of which is escaped. */
  path?: string | FromInput<T, readonly (string | number)[]>;
  query?: FromInput<T, Record<string, Scalar | readonly Scalar[] | undefined>>;
  headers?: FromInput<T, Record<string, string | undefined>>;
  /** Sent as JSON, unless it is a string, bytes or `URLSearchParams`. */
  body?: FromInput<T, unknown>;
  /** The statuses, besides 2xx, that count as success. */
  okStatuses?: readonly number[];
  /** Default: the body. */
  output?: ToOutput<T, HttpReply>;
}

export interface HttpDriverOptions<Tools extends readonly Tool[] = readonly Tool[]> extends DriverOptions {
  baseUrl: Setting;
  headers?: Record<string, Setting>;
  /** The header that carries the idempotency key of all but a `GET` or `HEAD`. Default: `Idempotency-Key`. */
  idempotencyHeader?: string | false;
  /** The most bytes that a reply's body may have. Default: 16 MiB. */
  maxBytes?: number;
  calls: { readonly [K in keyof Tools]: HttpCall<Tools[K]> };
}

/** Defines a driver that makes one HTTP request for each call. */
export function httpDriver<Tools extends readonly Tool[]>(given: HttpDriverOptions<Tools>): Driver {
  const options = given as unknown as HttpDriverOptions;
  return describeDriver(options, {
    factory: "httpDriver",
    kind: "http",
    rules: {
      baseUrl: required(setting),
      headers: setting,
      idempotencyHeader: either(
        name,
        rule("false", (value) => value === false),
      ),
      maxBytes: integerFrom(1),
    },
    callRules: {
      method: oneOf(...methods),
      path: either(name, callable),
      query: callable,
      headers: callable,
      body: callable,
      okStatuses: listOf(integerFrom(200)),
      output: callable,
    },
    conflict: ({ method, path, body }) => {
      if (body !== undefined && (method === "GET" || method === "HEAD")) return `a ${method} has no "body"`;
      return typeof path === "string" && /[?#]/.test(path) ? '"path" holds a "?" or a "#": use "query"' : undefined;
    },
    execute: async (call, toolCall) => (await import("./send.js")).send(options, call, toolCall),
  });
}
