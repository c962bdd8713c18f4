import { ROOT_CONTEXT, SpanKind, SpanStatusCode, TraceFlags, trace } from "@opentelemetry/api";
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import {
  BasicTracerProvider,
  BatchSpanProcessor,
  type SpanExporter,
  type SpanProcessor,
} from "@opentelemetry/sdk-trace-base";
import { sha256 } from "../../storage/content.js";
import { perdureVersion } from "../version.js";
import type { EndedSpan } from "./spans.js";

/** A shard may end thousands of steps in one workflow task, which the SDK's own 2,048 would not hold. */
const QUEUE_SPANS = 32_768;

export interface Tracer {
  record(span: EndedSpan): void;
  /** Exports the spans that are queued. It never rejects. */
  close(): Promise<void>;
}

/**
 * A run's spans end on any worker, days apart, and their ids must not enter history. So each id is derived from the
 * run's seed and the span's key. OpenTelemetry's API cannot be given an id, so Perdure has a provider of its own.
 */
export function createTracer(to: SpanExporter | SpanProcessor[]): Tracer {
  const maxQueueSize = process.env.OTEL_BSP_MAX_QUEUE_SIZE ? undefined : QUEUE_SPANS;
  const spanProcessors = Array.isArray(to) ? to : [new BatchSpanProcessor(to, maxQueueSize ? { maxQueueSize } : {})];
  const next = { traceId: "", spanId: "" };
  const idGenerator = { generateTraceId: () => next.traceId, generateSpanId: () => next.spanId };
  const resource = defaultResource()
    .merge(resourceFromAttributes({ "service.name": "perdure" }))
    .merge(detectResources({ detectors: [envDetector] }));
  const provider = new BasicTracerProvider({ idGenerator, resource, spanProcessors });
  const tracer = provider.getTracer("perdure", perdureVersion);
  // This tracer exports nothing. It shows whether the sampler will keep the trace's root, which is the last span to
  // end.
  const probe = new BasicTracerProvider({ idGenerator }).getTracer("perdure");

  return {
    record({ seed, key, parent, name, client, startedAt, endedAt, attributes, error }) {
      const idOf = (of: string): string => sha256(`${seed}\n${of}`).slice(0, 16);
      const traceId = sha256(seed).slice(0, 32);
      Object.assign(next, { traceId, spanId: idOf(key) });
      if (!probe.startSpan(name, {}, ROOT_CONTEXT).isRecording()) return;

      const context =
        parent === undefined
          ? ROOT_CONTEXT
          : trace.setSpanContext(ROOT_CONTEXT, { traceId, spanId: idOf(parent), traceFlags: TraceFlags.SAMPLED });
      const kind = client ? SpanKind.CLIENT : SpanKind.INTERNAL;
      const span = tracer.startSpan(name, { kind, attributes, startTime: new Date(startedAt) }, context);
      if (error !== undefined) span.setAttribute("error.type", error).setStatus({ code: SpanStatusCode.ERROR });
      span.end(new Date(endedAt));
    },
    // The user's own processors are only flushed: shutting them down is left to the user's code.
    close: () => (Array.isArray(to) ? provider.forceFlush() : provider.shutdown()).catch(() => undefined),
  };
}
