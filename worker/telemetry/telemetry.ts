import { Context } from "@temporalio/activity";
import { noopMetricMeter } from "@temporalio/common";
import { type InjectedSinks, type Logger, type NativeConnection, Runtime } from "@temporalio/worker";
import type { ModelObserver } from "../../activities/agents/models/observer.js";
import type { AttemptContext, Invoke } from "../../activities/handler.js";
import { type ExternalTurnRequest, runExternalTurn } from "../../contracts/agents/external-turn.js";
import { callModel, type ModelRequest } from "../../contracts/agents/model-call.js";
import type { AttemptResult, Invocation } from "../../contracts/operations.js";
import { REPORT_SINK, REPORTING_GLOBAL, type ReportSink } from "../../contracts/telemetry.js";
import type { Storage } from "../../storage/storage.js";
import { type Health, serveHealth } from "./health.js";
import { Metrics } from "./metrics.js";
import type { TelemetrySettings } from "./options.js";
import { exporterFromEnvironment } from "./otlp.js";
import { spanOfCall, spanOfReport } from "./spans.js";
import { TextWriter } from "./text-writer.js";
import type { Tracer } from "./tracer.js";

/** An activity that calls a model. */
interface Attempt {
  storage: Storage;
  seed?: string;
  writer?: TextWriter;
}

/**
 * Invokes one activity of a coding agent's turn, and writes its text to storage. Each such activity counts as a call of
 * its own, whose text follows that of the one before and never replaces it.
 */
async function relayTurn(
  invoke: Invoke,
  invocation: Invocation,
  context: AttemptContext,
): Promise<AttemptResult<unknown>> {
  const { of } = invocation.request as ExternalTurnRequest;
  if (of === undefined) return invoke(invocation, context);
  const { activityId, workflowExecution } = Context.current().info;
  const [stepRef, call] = [{ runId: workflowExecution?.runId ?? "", step: of.step }, Number(activityId)];
  const writer = new TextWriter(context.storage, stepRef, call, { turn: of.turn, generation: call, replaces: false });
  const reply = await invoke(invocation, { ...context, onText: (delta) => writer.text(delta) });
  writer.end("result" in reply ? {} : { fault: reply });
  await writer.written;
  return reply;
}

/** All that a worker reports: agents' live text and, where they are enabled, spans, metrics and health checks. */
export class Telemetry {
  private readonly attempts = new WeakMap<Context, Attempt>();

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

  readonly observeModel: ModelObserver = (call) => {
    const context = Context.current();
    const attempt = this.attempts.get(context) as Attempt;
    const { activityId, workflowExecution } = context.info;
    const stepRef = { runId: workflowExecution?.runId ?? "", step: call.step };
    const writer = new TextWriter(attempt.storage, stepRef, Number(activityId), call);
    const { seed } = Object.assign(attempt, { writer });
    const startedAt = Date.now();
    return {
      text: (delta) => writer.text(delta),
      end: (end) => {
        writer.end(end);
        this.metrics?.called(call, end);
        if (seed !== undefined) this.tracer?.record(spanOfCall({ ...call, seed, activityId, startedAt }, end));
      },
    };
  };

  observe(invoke: Invoke): Invoke {
    const { metrics } = this;
    return async (invocation, context) => {
      let attempt: Attempt | undefined;
      if (invocation?.op === callModel.name) {
        attempt = { storage: context.storage, seed: (invocation.request as ModelRequest).keySeed };
        this.attempts.set(Context.current(), attempt);
      }
      const isTurn = invocation?.op === runExternalTurn.name;
      const reply = await (isTurn ? relayTurn(invoke, invocation, context) : invoke(invocation, context));
      // A client that sees the step end must find all of its text.
      if (attempt?.writer !== undefined) await attempt.writer.written;
      if (invocation?.v === 1) metrics?.attempted(invocation, reply);
      return reply;
    };
  }

  async close(): Promise<void> {
    await Promise.all([this.tracer?.close(), this.health?.close()]);
  }
}
