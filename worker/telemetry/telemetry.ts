import { Context } from "@temporalio/activity";
import { noopMetricMeter } from "@temporalio/common";
import { type InjectedSinks, type Logger, type NativeConnection, Runtime } from "@temporalio/worker";
import type { ModelObserver } from "../../activities/agents/models/observer.js";
import type { AttemptContext, Invoke } from "../../activities/handler.js";
import { type ExternalTurnRequest, runExternalTurn } from "../../contracts/agents/external-turn.js";
import { callModel, type ModelRequest } from "../../contracts/agents/model-call.js";
import type { Invocation } from "../../contracts/operations.js";
import { REPORT_SINK, REPORTING_GLOBAL, type ReportSink } from "../../contracts/telemetry.js";
import { type Health, serveHealth } from "./health.js";
import { Metrics } from "./metrics.js";
import type { TelemetrySettings } from "./options.js";
import { exporterFromEnvironment } from "./otlp.js";
import { spanOfCall, spanOfReport } from "./spans.js";
import { TextWriter } from "./text-writer.js";
import type { Tracer } from "./tracer.js";

/**
 * Invokes one activity of a coding agent's turn, and writes its text to storage. Each such activity counts as a call of
 * its own, whose text follows that of the one before and never replaces it.
 */
async function relayTurn(invoke: Invoke, invocation: Invocation, context: AttemptContext): ReturnType<Invoke> {
  const { of } = invocation.request as ExternalTurnRequest;
  if (of === undefined) return invoke(invocation, context);
  const generation = Number(Context.current().info.activityId);
  const writer = new TextWriter(context.storage, of.step, { turn: of.turn, generation, replaces: false });
  const reply = await invoke(invocation, { ...context, onText: (delta) => writer.text(delta) });
  writer.end("result" in reply ? {} : { fault: reply });
  await writer.written;
  return reply;
}

/** All that a worker reports: agents' live text and, where they are enabled, spans, metrics and health checks. */
export class Telemetry {
  private constructor(
    private readonly tracer: Tracer | undefined,
    private readonly metrics: Metrics | undefined,
    readonly health: Health | undefined,
  ) {}

  static async open(settings: TelemetrySettings, connection: NativeConnection, logger: Logger): Promise<Telemetry> {
    const to = settings.spanProcessors ?? (await exporterFromEnvironment(logger));
    // Imported late, so that a worker that does not trace does not load the SDK.
    const tracer = to && (await import("./tracer.js")).createTracer(to);
    const { metricMeter } = Runtime.instance();
    const metrics = metricMeter === noopMetricMeter ? undefined : new Metrics(metricMeter);
    return new Telemetry(tracer, metrics, settings.health && (await serveHealth(settings.health, connection)));
  }

  readonly sinks: InjectedSinks<{ [REPORT_SINK]: ReportSink }> = {
    [REPORT_SINK]: {
      ended: {
        fn: (_, report) => {
          this.metrics?.ended(report);
          if (report.status !== "skipped") this.tracer?.record(spanOfReport(report));
        },
      },
      gateOpened: { fn: (_, run, kind) => this.metrics?.gateOpened(run, kind) },
    },
  };

  /** Sets the global that makes workflow code call the sinks, if spans or metrics are enabled. */
  listenTo({ code }: { code: string }): { code: string } {
    if (this.tracer === undefined && this.metrics === undefined) return { code };
    // The global goes before the last line, since Temporal expects the source map there and its own note on the first.
    const last = code.lastIndexOf("\n");
    return { code: `${code.slice(0, last)}\n;globalThis.${REPORTING_GLOBAL} = true;${code.slice(last)}` };
  }

  /** Returns an `invoke` that also reports on what it runs. */
  observe(invoke: Invoke): Invoke {
    return async (invocation, context) => {
      if (invocation?.v !== 1) return invoke(invocation, context);
      if (invocation.op === callModel.name) return this.relayModelCall(invoke, invocation, context);
      if (invocation.op === runExternalTurn.name) return relayTurn(invoke, invocation, context);
      const reply = await invoke(invocation, context);
      this.metrics?.attempted(invocation, reply);
      return reply;
    };
  }

  /** Invokes a model call, writes its text to storage, and records its span and its metrics. */
  private async relayModelCall(invoke: Invoke, invocation: Invocation, context: AttemptContext): ReturnType<Invoke> {
    const { keySeed: seed } = invocation.request as ModelRequest;
    const { activityId } = Context.current().info;
    let writer: TextWriter | undefined;
    const observeModel: ModelObserver = (call) => {
      const startedAt = Date.now();
      writer = new TextWriter(context.storage, call.step, call);
      return {
        text: (delta, anew) => writer?.text(delta, anew),
        reasoning: (delta) => writer?.reasoning(delta),
        end: (end) => {
          writer?.end(end);
          this.metrics?.called(call, end);
          if (seed !== undefined) this.tracer?.record(spanOfCall({ ...call, seed, activityId, startedAt }, end));
        },
      };
    };
    const reply = await invoke(invocation, { ...context, observeModel });
    // A client that sees the step end must find all of its text.
    await writer?.written;
    return reply;
  }

  async close(): Promise<void> {
    await Promise.all([this.tracer?.close(), this.health?.close()]);
  }
}
