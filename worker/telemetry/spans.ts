import type { Attributes } from "@opentelemetry/api";
import type { CallEnd, CallStart } from "../../activities/agents/models/observer.js";
import { NANO_PER_USD } from "../../contracts/spend.js";
import type { EndReport } from "../../contracts/telemetry.js";

/** A span that has ended. Its trace's id is derived from `seed`, and its own and its parent's from their keys too. */
export interface EndedSpan {
  seed: string;
  key: string;
  parent?: string;
  name: string;
  /** Whether the span is a call to another service. */
  client?: boolean;
  startedAt: number;
  endedAt: number;
  attributes: Attributes;
  /** The error's code, if the span failed. */
  error?: string;
}

const RUN_KEY = "run";
const keyOf = (path: string | undefined): string => (path === undefined ? RUN_KEY : `step ${path}`);

/** The GenAI conventions' names, for the providers whose SDKs use others. */
const providerNames: Record<string, string> = {
  google: "gcp.gemini",
  vertex: "gcp.vertex_ai",
  "amazon-bedrock": "aws.bedrock",
  azure: "azure.ai.openai",
  mistral: "mistral_ai",
  xai: "x_ai",
  openaiCompatible: "openai-compatible",
};

type Naming = Pick<EndedSpan, "name" | "attributes">;

const operation = (name: string, attribute: string, subject: string): Naming => ({
  name: `${name} ${subject}`,
  attributes: { "gen_ai.operation.name": name, [attribute]: subject },
});

/** Names a span. Indexes are left out, so that the items of a fan-out share one name. */
function nameOf({ run, step }: EndReport): Naming {
  if (step === undefined) return operation("invoke_workflow", "gen_ai.workflow.name", run.workflow);
  const general = step.path.replace(/\[\d+\]|~\d+(?=\/|$)/g, "");
  if (step.kind === "agent") return operation("invoke_agent", "gen_ai.agent.name", general);
  // Only a call that an agent made has an index of its own, after the tool's id.
  const [, tool] = (step.kind === "tool" && /([^/]+)\[\d+\]$/.exec(step.path)) || [];
  if (tool !== undefined) return operation("execute_tool", "gen_ai.tool.name", tool.replaceAll("%2F", "/"));
  return { name: `${step.kind} ${general}`, attributes: {} };
}

export function spanOfReport(report: EndReport): EndedSpan {
  const { run, step, status, code, startedAt, endedAt } = report;
  const { name, attributes } = nameOf(report);
  return {
    ...{ seed: run.seed, key: keyOf(step?.path), parent: step && keyOf(step.parent), name, startedAt, endedAt },
    // A step whose `catch` has dealt with its error has succeeded.
    error: status === "succeeded" ? undefined : code,
    attributes: {
      ...attributes,
      "perdure.run.id": run.id,
      "perdure.workflow.id": run.workflow,
      "perdure.status": status,
      "perdure.step.path": step?.path,
      "perdure.step.kind": step?.kind,
      "perdure.step.attempts": step?.attempts,
      "perdure.step.reused": step?.reused,
      "perdure.adapter": step?.adapter,
    },
  };
}

/** `activityId` tells the attempts of one step apart. */
export function spanOfCall(
  call: CallStart & { seed: string; activityId: string; startedAt: number },
  end: CallEnd,
): EndedSpan {
  const { seed, step, model, startedAt } = call;
  const { usage, nanoUsd } = end.spend;
  const [provider = ""] = call.provider.replace(/^google\.(?=vertex)/, "").split(".");
  const { name, attributes } = operation("chat", "gen_ai.request.model", model);
  const outcome =
    "fault" in end
      ? {}
      : {
          "gen_ai.response.finish_reasons": end.raw === undefined ? undefined : [end.raw],
          "gen_ai.usage.input_tokens": usage.input_tokens,
          "gen_ai.usage.output_tokens": usage.output_tokens,
          "gen_ai.usage.cache_read.input_tokens": usage.cache_read_tokens,
          "gen_ai.usage.cache_creation.input_tokens": usage.cache_write_tokens,
        };
  return {
    ...{ seed, key: `call ${call.activityId} ${step}`, parent: keyOf(step), name, startedAt, endedAt: Date.now() },
    client: true,
    error: "fault" in end ? end.fault.code : undefined,
    attributes: {
      ...attributes,
      "gen_ai.provider.name": providerNames[provider] ?? provider,
      ...outcome,
      "perdure.run.id": call.run,
      "perdure.step.path": step,
      "perdure.adapter": call.adapter,
      "perdure.attempt": call.attempt,
      "perdure.cost_usd": nanoUsd / NANO_PER_USD,
    },
  };
}
