import type { MetricCounter, MetricMeter } from "@temporalio/common";
import type { CallEnd, CallStart } from "../../activities/agents/models/observer.js";
import { BUNCHED, limiterWire } from "../../contracts/limiter.js";
import {
  type AttemptResult,
  type Invocation,
  runTool,
  runToolBatch,
  type ToolRequest,
} from "../../contracts/operations.js";
import type { EndReport, RunName } from "../../contracts/telemetry.js";

/** Perdure's own counters, beside Temporal's. No label is a path or a run's id, so their number is bounded. */
export class Metrics {
  private readonly counters: Record<
    "runs" | "steps" | "attempts" | "gates" | "calls" | "tokens" | "cost",
    MetricCounter
  >;

  constructor(meter: MetricMeter) {
    const counter = (name: string, description: string): MetricCounter =>
      meter.createCounter(`perdure_${name}_total`, undefined, description);
    this.counters = {
      runs: counter("runs", "Runs that have ended"),
      steps: counter("steps", "Steps that have ended"),
      attempts: counter("tool_attempts", "Attempts of tool calls"),
      gates: counter("gates_opened", "Gates that have opened"),
      calls: counter("model_calls", "Attempts of model calls"),
      tokens: counter("model_tokens", "Tokens of model calls"),
      cost: counter("model_cost_nanodollars", "What model calls have cost, in billionths of a US dollar"),
    };
  }

  ended({ run: { workflow }, step, status, code }: EndReport): void {
    // Anyone who can start a run can invent a workflow id, so an unknown id must not become a label.
    const labels = { workflow: code === "unknown_workflow" && step === undefined ? "" : workflow, status };
    if (step === undefined) this.counters.runs.add(1, labels);
    else this.counters.steps.add(1, { ...labels, kind: step.kind });
  }

  gateOpened({ workflow }: RunName, kind: string): void {
    this.counters.gates.add(1, { workflow, kind });
  }

  attempted({ op, request }: Invocation, reply: AttemptResult<unknown>): void {
    const count = ({ tool }: ToolRequest, end: AttemptResult<unknown> = reply): void => {
      // A call that is requeued to wait for a rate limit has not been attempted.
      if ("fault" in end && [limiterWire.busy, BUNCHED].includes(end.fault.code)) return;
      this.counters.attempts.add(1, { tool, status: "result" in end ? "succeeded" : "failed" });
    };
    if (op === runTool.name) count(request as ToolRequest);
    if (op !== runToolBatch.name) return;
    const replies = "result" in reply ? (reply.result as AttemptResult<unknown>[]) : [];
    for (const [index, each] of (request as ToolRequest[]).entries()) count(each, replies[index]);
  }

  called({ adapter }: CallStart, end: CallEnd): void {
    const { calls, tokens, cost } = this.counters;
    calls.add(1, { adapter, status: "fault" in end ? "failed" : "succeeded" });
    cost.add(end.spend.nanoUsd, { adapter });
    for (const [name, count] of Object.entries(end.spend.usage)) {
      if (count > 0) tokens.add(count, { adapter, type: name.replace("_tokens", "") });
    }
  }
}
