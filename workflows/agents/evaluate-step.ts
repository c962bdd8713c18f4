import { type AdapterKind, describeAdapter, storeFiles } from "../../contracts/agents/adapters.js";
import { nameProblem, scopedThread } from "../../contracts/agents/thread.js";
import { RunError } from "../../contracts/errors.js";
import { defined, type JsonObject } from "../../contracts/json.js";
import type { AgentStep } from "../../definition/kinds/agent.js";
import { resultIdentity } from "../../definition/result-options.js";
import { runOperation } from "../calls/retrying.js";
import type { StepContext } from "../context.js";
import { evaluateField, evaluateValue, wrongResult } from "../evaluate.js";
import { lastTurnOn } from "../threads/thread-turn.js";
import type { Value } from "../value.js";
import { CostMeter } from "./meter.js";
import { schemaIdentity } from "./schema-identity.js";
import { showSchema } from "./schemas.js";
import { type BoundSession, findSession } from "./sessions.js";
import { evaluateSettings } from "./settings.js";
import { toolboxOf } from "./toolbox.js";
import type { Agent, Prompt } from "./turn.js";

export type EvaluatedStep = Omit<Agent, "kind"> & {
  prompt: Prompt;
  earlier?: BoundSession;
  messages?: Value;
};

async function textOf(
  ctx: StepContext,
  step: AgentStep,
  field: "adapter" | "prompt" | "system" | "cwd",
): Promise<string | undefined> {
  const given = await evaluateField(ctx, field, step[field]);
  const mayBeAbsent =
    field !== "prompt" || (!step.result && (step.thread ?? step.sessionRef ?? step.messages) !== undefined);
  if (typeof given === "string" || (given === undefined && mayBeAbsent)) return given;
  throw wrongResult(field, "a string", given);
}

async function threadOf(ctx: StepContext, step: AgentStep): Promise<string> {
  const name = await evaluateField(ctx, "thread", step.thread);
  const scoped = (): string => scopedThread(ctx.execution.run.options.threadScope, name as string);
  const problem = nameProblem(name) ?? nameProblem(scoped());
  if (problem !== undefined) throw new RunError("input_invalid", problem);
  return scoped();
}

function compactOf({ thread, compact = thread !== undefined }: AgentStep): Agent["compact"] {
  return typeof compact === "object" ? compact : compact ? {} : undefined;
}

export async function evaluateStep(step: AgentStep, ctx: StepContext): Promise<EvaluatedStep> {
  const earlier = await findSession(ctx, step);
  const adapter = (await textOf(ctx, step, "adapter")) ?? earlier?.adapter;
  if (adapter === undefined)
    throw new RunError("invalid_workflow", 'there is no session to continue, so give an "adapter"');
  const cwd = (await textOf(ctx, step, "cwd")) ?? earlier?.cwd ?? ctx.execution.run.options.cwd;
  const prompt: Prompt = { text: await textOf(ctx, step, "prompt") };
  if (step.files !== undefined) {
    const { wire: files, bytes } = (await evaluateValue(ctx, "files", step.files, "input")).encoded;
    prompt.files = await runOperation(ctx, storeFiles, { files, cwd }, { bytes, taskQueue: step.taskQueue });
    if (prompt.files.length > 0) prompt.text ??= "";
  }
  ctx.record.fields.adapter = adapter;
  return {
    ...{ ctx, step, adapter, cwd, prompt, earlier },
    system: await textOf(ctx, step, "system"),
    context: step.context && (await evaluateValue(ctx, "context", step.context, "input")),
    replySchema: showSchema(ctx, '"outputSchema"', step.outputSchema),
    settings: await evaluateSettings(ctx, step),
    toolbox: await toolboxOf(ctx, step),
    thread: step.thread === undefined ? undefined : await threadOf(ctx, step),
    messages: step.messages && (await evaluateValue(ctx, "messages", step.messages, "input")),
    compact: compactOf(step),
    meter: new CostMeter(ctx),
    toolCalls: 0,
  };
}

/** Returns all that decides the step's output, by which the journal and the cache recognise the step. */
export function identityOf(evaluated: EvaluatedStep): JsonObject {
  const { ctx, step, adapter, prompt, system, cwd, context, settings, earlier, thread, messages } = evaluated;
  const follows = thread === undefined ? undefined : lastTurnOn(ctx, thread);
  return {
    adapter,
    prompt: prompt.text ?? null,
    files: [...(prompt.files ?? [])],
    system: system ?? null,
    cwd: cwd ?? null,
    context: context?.encoded.wire ?? null,
    ...schemaIdentity(evaluated),
    result: resultIdentity(step.result),
    // A model's session is all in its transcript. An external agent keeps its own, so its id and turns stand for it.
    session: earlier === undefined ? null : earlier.kind === "model" ? earlier.state : [earlier.id, earlier.turns],
    // These are left out where a step has none, so that the keys of entries from before them still match.
    ...(defined({
      settings,
      unsent: earlier?.unsent,
      thread,
      follows,
      messages: messages?.encoded.wire,
    }) as unknown as JsonObject),
  };
}

/** What each workflow has found out already, so that a loop does not ask the worker again in every iteration. */
const checkedAdapters = new WeakMap<object, Map<string, AdapterKind>>();

/** Finds out what the step's adapter is, and refuses what only a model can do. */
export async function kindOf({
  ctx,
  step,
  adapter,
  meter,
  settings,
  toolbox,
  prompt,
  earlier,
}: EvaluatedStep): Promise<AdapterKind> {
  const { fallback = [], taskQueue } = step;
  const summarizer = compactOf(step)?.adapter;
  const request = {
    adapter,
    fallback,
    summarizer,
    capped: meter.budget !== undefined,
    providerOptions: settings?.providerOptions,
  };
  const known = checkedAdapters.get(ctx.execution) ?? new Map<string, AdapterKind>();
  const asked = JSON.stringify([request, taskQueue]);
  const kind =
    (known.has(asked) && ctx.execution.host.patched("perdure-adapter-checked-once") && known.get(asked)) ||
    (await runOperation(ctx, describeAdapter, request, { dispatch: "local", taskQueue })).kind;
  checkedAdapters.set(ctx.execution, known.set(asked, kind));
  if (kind === "external" && fallback.length + toolbox.offers.length > 0) {
    throw new RunError(
      "invalid_workflow",
      `"tools" and "fallback" need a model, and "${adapter}" takes its turns by itself`,
    );
  }
  if (kind === "external" && settings !== undefined) {
    throw new RunError("invalid_workflow", `"settings" need a model, and "${adapter}" takes its turns by itself`);
  }
  const ofModels = (["thread", "messages", "compact"] as const).find(
    (field) => step[field] !== undefined && step[field] !== false,
  );
  if (kind === "external" && ofModels !== undefined) {
    throw new RunError("invalid_workflow", `"${ofModels}" needs a model, and "${adapter}" keeps its own conversation`);
  }
  if (kind === "external" && prompt.text === undefined) throw wrongResult("prompt", "a string", undefined);
  if (earlier !== undefined && adapter !== earlier.adapter && [kind, earlier.kind].includes("external")) {
    throw new RunError("invalid_workflow", `"${adapter}" cannot continue a session of "${earlier.adapter}"`);
  }
  return kind;
}
