import type { SpanExporter } from "@opentelemetry/sdk-trace-base";
import type { Logger } from "@temporalio/worker";
import { messageOf } from "../../contracts/errors.js";
import { describeValue, listChoices } from "../../contracts/text.js";

/** Each reads its endpoint, headers, timeout and compression from the environment. */
const exporters = new Map<string, () => Promise<{ OTLPTraceExporter: new () => SpanExporter }>>([
  ["http/protobuf", () => import("@opentelemetry/exporter-trace-otlp-proto")],
  ["http/json", () => import("@opentelemetry/exporter-trace-otlp-http")],
]);

const setting = (name: string): string | undefined =>
  process.env[`OTEL_EXPORTER_OTLP_TRACES_${name}`] || process.env[`OTEL_EXPORTER_OTLP_${name}`] || undefined;

/**
 * Returns the exporter that OpenTelemetry's variables ask for. They may be meant for other code in the process too, so
 * a value that Perdure does not support is only a warning.
 */
export async function exporterFromEnvironment(logger: Logger): Promise<SpanExporter | undefined> {
  const { OTEL_SDK_DISABLED: disabled, OTEL_TRACES_EXPORTER: given } = process.env;
  const names = given ? given.split(",").map((name) => name.trim()) : [setting("ENDPOINT") ? "otlp" : "none"];
  if (disabled?.trim().toLowerCase() === "true" || names.includes("none")) return undefined;

  const protocol = setting("PROTOCOL") ?? "http/protobuf";
  const load = exporters.get(protocol);
  if (!names.includes("otlp")) {
    logger.warn(`No spans are sent: OTEL_TRACES_EXPORTER is ${describeValue(given)}. Exporters: otlp, none.`);
  } else if (load === undefined) {
    const choices = listChoices(exporters.keys());
    logger.warn(`No spans are sent: OTEL_EXPORTER_OTLP_PROTOCOL is ${describeValue(protocol)}. Protocols: ${choices}.`);
  } else if (!/^https?:\/\/./.test(setting("ENDPOINT") ?? "http://localhost")) {
    logger.warn("No spans are sent: OTEL_EXPORTER_OTLP_ENDPOINT must be a URL that starts with http:// or https://.");
  } else return withFailureWarning(new (await load()).OTLPTraceExporter(), logger);
  return undefined;
}

/** The SDK silently drops the spans that it cannot export. This logs a warning, once for each outage. */
function withFailureWarning(exporter: SpanExporter, logger: Logger): SpanExporter {
  let failing = false;
  return {
    export: (spans, done) =>
      exporter.export(spans, (result) => {
        if (result.error && !failing) logger.warn(`Spans are being lost: ${messageOf(result.error)}`);
        failing = result.error !== undefined;
        done(result);
      }),
    shutdown: () => exporter.shutdown(),
  };
}
