import { defined } from "../../contracts/json.js";
import type { RetryPolicy } from "../../contracts/retry.js";
import type { Approval } from "../../definition/approval.js";
import type { AgentStep } from "../../definition/kinds/agent.js";
import type { Step } from "../../definition/kinds/index.js";
import type { Selector } from "../../definition/step.js";
import { mutates, type Tool } from "../../definition/tool.js";
import type { ToolRoute } from "../../definition/tool-route.js";
import { asJson } from "./as-json.js";
import type { CompileContext } from "./context.js";
import { standardSchema } from "./json-schema.js";
import type { Manifest, ManifestStep } from "./manifest.js";

const strictestFirst = ["always", "on-mutate", "auto"] as const;

/** A manifest may ask for more approvals than a tool does, and never for fewer. */
function approvalOf(step: ManifestStep, manifest: Manifest, tool: Tool): Approval | undefined {
  const asked = step.approval ?? manifest.approval;
  if (typeof tool.approval === "object") {
    const { approvers, timeoutMs } = tool.approval;
    return asked === "always" || (asked === "on-mutate" && mutates(tool)) ? { approvers, timeoutMs } : tool.approval;
  }
  return strictestFirst.find((mode) => mode === asked || mode === tool.approval);
}

function retryOf(step: ManifestStep, manifest: Manifest): RetryPolicy | undefined {
  const retry = step.retry ?? manifest.retry;
  return retry && defined({ maxAttempts: retry.max_attempts, backoff: retry.backoff, initialMs: retry.initial_ms });
}

/** Returns a resolved value as text for a person or a model. */
export function asText(value: unknown, field: string): string {
  if (value === undefined) throw new Error(`the reference in "${field}" names a value that is absent`);
  return typeof value === "string" ? value : JSON.stringify(asJson(value), null, 2);
}

export function compileTool(step: ManifestStep<"tool">, context: CompileContext): Step {
  const route = context.tool(step.tool);
  return {
    kind: "tool",
    id: step.id,
    ...route,
    driver: step.pinned_provider,
    input: context.select(step.inputs ?? {}),
    approval: approvalOf(step, context.manifest, route.tool),
    retry: retryOf(step, context.manifest),
    timeoutMs: step.timeout_ms,
  };
}

export function compileSubworkflow(step: ManifestStep<"subworkflow">, context: CompileContext): Step {
  const workflow = context.workflow(step.workflow);
  const { timeout_ms } = step;
  const shortened = timeout_ms !== undefined && timeout_ms < (workflow.timeoutMs ?? Number.POSITIVE_INFINITY);
  return {
    kind: "subworkflow",
    id: step.id,
    workflow: shortened ? { ...workflow, timeoutMs: timeout_ms } : workflow,
    input: context.select(step.inputs ?? {}),
  };
}

export function compileAgent(step: ManifestStep<"agent">, { manifest, select, tool }: CompileContext): Step {
  const text = (field: "adapter" | "system" | "cwd"): Selector<string> | undefined =>
    step[field] === undefined ? undefined : (b) => asText(select(step[field])(b), field);
  // A manifest has no interpolation, so `inputs` is how a prompt gets its data.
  const parts = (["prompt", "inputs"] as const).filter((field) => step[field] !== undefined);
  // `on-mutate` applies to each of an agent's tool calls, whereas `always` becomes one gate before the step.
  const guarded = (step.approval ?? manifest.approval) === "on-mutate";
  const routeTo = (id: string): ToolRoute => {
    const route = tool(id);
    return guarded ? { ...route, tool: { ...route.tool, approval: approvalOf(step, manifest, route.tool) } } : route;
  };
  return {
    kind: "agent",
    id: step.id,
    adapter: text("adapter"),
    prompt: (b) => parts.map((field) => asText(select(step[field])(b), field)).join("\n\n"),
    system: text("system"),
    cwd: text("cwd"),
    tools: step.tools?.map(routeTo),
    fallback: step.fallback,
    files: step.files === undefined ? undefined : (select(step.files) as AgentStep["files"]),
    context: step.context === undefined ? undefined : select(step.context),
    sessionRef: step.session_ref,
    outputSchema: step.outputs && standardSchema(step.outputs),
    maxRetries: step.max_retries,
    result: step.result && {
      maxRepairs: step.result.max_repairs,
      verifier: step.result.verifier === undefined ? undefined : routeTo(step.result.verifier),
      requireVerified: step.result.require_verified,
    },
    maxContinuations: step.max_continuations,
    maxOutputTokens: step.max_output_tokens,
    settings: step.settings === undefined ? undefined : (select(step.settings) as AgentStep["settings"]),
    promptCache: step.prompt_cache,
    policy: step.policy,
    cacheable: step.cacheable,
    retry: retryOf(step, manifest),
    timeoutMs: step.timeout_ms,
  };
}
