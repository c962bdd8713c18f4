import { isIP } from "node:net";
import type { SpanProcessor } from "@opentelemetry/sdk-trace-base";
import { ProjectError } from "../../contracts/errors.js";
import { isRecord } from "../../contracts/json.js";
import { describeValue, listChoices } from "../../contracts/text.js";

const LOG_FORMATS = ["text", "json"] as const;

export type LogFormat = (typeof LOG_FORMATS)[number];

export interface TelemetryOptions {
  /** Where spans go, from your own OpenTelemetry setup. Default: what the `OTEL_*` variables say. */
  spanProcessors?: SpanProcessor[];
  /** Serves Prometheus metrics at `/metrics`, on a port of 127.0.0.1, or on `"address:port"`. One for a process. */
  metrics?: number | string;
  /** Serves `/livez` and `/readyz`, on a port of 127.0.0.1, or on `"address:port"`. */
  health?: number | string;
  /** Default: `PERDURE_LOG_FORMAT`, then "text". */
  logFormat?: LogFormat;
}

export interface Listener {
  host: string;
  port: number;
  /** The host and the port, as in `127.0.0.1:9464`. */
  address: string;
}

export interface TelemetrySettings extends Pick<TelemetryOptions, "spanProcessors"> {
  metrics?: Listener;
  health?: Listener;
  logFormat: LogFormat;
}

const KEYS: (keyof TelemetryOptions)[] = ["spanProcessors", "metrics", "health", "logFormat"];

/** Reads `[address:]port`. The address is 127.0.0.1 unless it is given. */
export function readListener(what: string, given: unknown): Listener {
  const [, v6, v4, digits] = /^(?:\[(.+)\]:|([\d.]+):)?(\d+)$/.exec(String(given)) ?? [];
  const [host, port] = [v6 ?? v4 ?? "127.0.0.1", Number(digits)];
  if (isIP(host) === (v6 === undefined ? 4 : 6) && port >= 1 && port <= 65_535) {
    return { host, port, address: `${v6 === undefined ? host : `[${host}]`}:${port}` };
  }
  throw new ProjectError(
    `the ${what} address is ${describeValue(given)}. Give a port, such as 9464, or an IP address and a port, such as ` +
      "0.0.0.0:9464.",
  );
}

export function readTelemetryOptions(options: TelemetryOptions = {}): TelemetrySettings {
  if (!isRecord(options as unknown)) {
    throw new ProjectError(`\`telemetry\` must be an object, not ${describeValue(options)}.`);
  }
  const unknown = Object.keys(options).find((key) => !KEYS.includes(key as keyof TelemetryOptions));
  if (unknown !== undefined) {
    throw new ProjectError(`\`telemetry\` has the unknown key "${unknown}". Keys: ${listChoices(KEYS)}.`);
  }
  const { spanProcessors, logFormat = (process.env.PERDURE_LOG_FORMAT || "text") as LogFormat } = options;
  if (!LOG_FORMATS.includes(logFormat)) {
    throw new ProjectError(`the log format is ${describeValue(logFormat)}. Formats: ${listChoices(LOG_FORMATS)}.`);
  }
  const isProcessor = (each: SpanProcessor): boolean => typeof each?.onEnd === "function";
  if (spanProcessors !== undefined && !(Array.isArray(spanProcessors) && spanProcessors.every(isProcessor))) {
    throw new ProjectError(
      "`telemetry.spanProcessors` must be an array of span processors, such as BatchSpanProcessor.",
    );
  }
  const [metrics, health] = (["metrics", "health"] as const).map((key) =>
    options[key] === undefined ? undefined : readListener(key, options[key]),
  );
  return { spanProcessors, metrics, health, logFormat };
}
