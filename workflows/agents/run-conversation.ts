import { type AdapterKind, describeAdapter, storeFiles } from "../../contracts/agents/adapters.js";
import { RunError } from "../../contracts/errors.js";
import { defined, type Json, type JsonObject } from "../../contracts/json.js";
import { digest } from "../../contracts/text.js";
import type { AgentStep } from "../../definition/kinds/agent.js";
import { resultIdentity } from "../../definition/result-options.js";
import { runOperation } from "../calls/retrying.js";
import { reuseOrRun } from "../calls/reuse-or-run.js";
import { resolved } from "../calls/stored-values.js";
import { nonCancellable, type StepContext } from "../context.js";
import { evaluateField, evaluateValue, wrongResult } from "../evaluate.js";
import { Value } from "../value.js";
import { keptAfter } from "./failed-turn.js";
import { CostMeter } from "./meter.js";
import { formerSchemaIdentity, schemaIdentity } from "./schema-identity.js";
import { showSchema } from "./schemas.js";
import { type BoundSession, bindSession, findSession, KEEPS_TURNS, newSessionId } from "./sessions.js";
import { evaluateSettings } from "./settings.js";
import { detailsOf, toolboxOf } from "./toolbox.js";
import type { Agent, Prompt, Session, Turn } from "./turn.js";

/** Has the conversation of one step. The step's output is `sessionId` and the members of `value`. */
export type Conduct = (agent: Agent, start: { session?: Session; prompt: Prompt }) => Promise<Turn & { value: object }>;

type EvaluatedStep = Omit<Agent, "kind"> & { prompt: Prompt; earlier?: BoundSession };

async function textOf(
  ctx: StepContext,
  step: AgentStep,
  field: "adapter" | "prompt" | "system" | "cwd",
): Promise<string | undefined> {
  const given = await evaluateField(ctx, field, step[field]);
  if (typeof given === "string" || (given === undefined && field !== "prompt")) return given;
  throw wrongResult(field, "a string", given);
}

async function evaluateStep(step: AgentStep, ctx: StepContext): Promise<EvaluatedStep> {
  const earlier = await findSession(ctx, step);
  const adapter = (await textOf(ctx, step, "adapter")) ?? earlier?.adapter;
  if (adapter === undefined)
    throw new RunError("invalid_workflow", 'there is no session to continue, so give an "adapter"');
  const cwd = (await textOf(ctx, step, "cwd")) ?? earlier?.cwd ?? ctx.execution.run.options.cwd;
  const prompt: Prompt = { text: (await textOf(ctx, step, "prompt")) as string };
  if (step.files !== undefined) {
    const { wire: files, bytes } = (await evaluateValue(ctx, "files", step.files, "input")).encoded;
    prompt.files = await runOperation(ctx, storeFiles, { files, cwd }, { bytes, taskQueue: step.taskQueue });
  }
  ctx.record.fields.adapter = adapter;
  return {
    ...{ ctx, step, adapter, cwd, prompt, earlier },
    system: await textOf(ctx, step, "system"),
    context: step.context && (await evaluateValue(ctx, "context", step.context, "input")),
    replySchema: showSchema(ctx, '"outputSchema"', step.outputSchema),
    settings: await evaluateSettings(ctx, step),
    toolbox: await toolboxOf(ctx, step),
    meter: new CostMeter(ctx),
    toolCalls: 0,
  };
}

/** Returns all that decides the step's output, by which the journal and the cache recognise the step. */
function identityOf(evaluated: EvaluatedStep): JsonObject {
  const { step, adapter, prompt, system, cwd, context, settings, earlier } = evaluated;
  return {
    adapter,
    prompt: prompt.text,
    files: [...(prompt.files ?? [])],
    system: system ?? null,
    cwd: cwd ?? null,
    context: context?.encoded.wire ?? null,
    ...schemaIdentity(evaluated),
    result: resultIdentity(step.result),
    // A model's session is all in its transcript. An external agent keeps its own, so its id and turns stand for it.
    session: earlier === undefined ? null : earlier.kind === "model" ? earlier.state : [earlier.id, earlier.turns],
    // These are left out where a step has none, so that the keys of entries from before them still match.
    ...(defined({ settings, unsent: earlier?.unsent }) as unknown as JsonObject),
  };
}

async function kindOf({ ctx, step, adapter, meter, settings, toolbox, earlier }: EvaluatedStep): Promise<AdapterKind> {
  const { fallback = [], taskQueue } = step;
  const request = { adapter, fallback, capped: meter.budget !== undefined, providerOptions: settings?.providerOptions };
  const { kind } = await runOperation(ctx, describeAdapter, request, { dispatch: "local", taskQueue });
  if (kind === "external" && fallback.length + toolbox.offers.length > 0) {
    throw new RunError(
      "invalid_workflow",
      `"tools" and "fallback" need a model, and "${adapter}" takes its turns by itself`,
    );
  }
  if (kind === "external" && settings !== undefined) {
    throw new RunError("invalid_workflow", `"settings" need a model, and "${adapter}" takes its turns by itself`);
  }
  if (earlier !== undefined && adapter !== earlier.adapter && [kind, earlier.kind].includes("external")) {
    throw new RunError("invalid_workflow", `"${adapter}" cannot continue a session of "${earlier.adapter}"`);
  }
  return kind;
}

function boundAfter(agent: EvaluatedStep & Agent, { session, text }: Turn): BoundSession {
  const { step, adapter, kind, cwd = null, prompt, earlier } = agent;
  const { id, state, unsent = [] } = session;
  const turns = digest(JSON.stringify([earlier?.turns, prompt.text, text]));
  const bound = { id, state, adapter, kind, cwd, origin: earlier?.origin ?? step.id, turns };
  return unsent.length > 0 ? { ...bound, unsent } : bound;
}

/** Binds what a model's conversation had come to when `error` ended the step, for a `catch` to go on from. */
async function bindFailedTurn(agent: EvaluatedStep & Agent, error: unknown): Promise<void> {
  const { ctx, step, earlier, reached } = agent;
  if (reached === undefined || !ctx.execution.host.patched(KEEPS_TURNS)) return;
  const session = { id: earlier?.id ?? newSessionId(ctx), ...keptAfter(error, reached) };
  // A model that has failed does not take the session over.
  const adapter = earlier?.adapter ?? agent.adapter;
  await bindSession(nonCancellable(ctx), step.id, { ...boundAfter(agent, { session, text: "" }), adapter });
}

/** Returns the step's output with its session, since the cache must keep both. */
async function runWithSession(evaluated: EvaluatedStep, conduct: Conduct): Promise<Value> {
  const agent = { ...evaluated, kind: await kindOf(evaluated) };
  try {
    const turn = await conduct(agent, { session: agent.earlier, prompt: agent.prompt });
    const output = { sessionId: turn.session.id, ...turn.value, ...detailsOf(agent) };
    return Value.record({ output, session: Value.ofWire(boundAfter(agent, turn)) });
  } catch (error) {
    await bindFailedTurn(agent, error);
    throw error;
  }
}

/**
 * Runs an agent step: evaluates its selectors, tries the journal and the cache, calls `conduct`, and binds the session.
 */
export async function runConversation(step: AgentStep, ctx: StepContext, conduct: Conduct): Promise<Value> {
  const evaluated = await evaluateStep(step, ctx);
  const result = await reuseOrRun(
    ctx,
    step,
    () => identityOf(evaluated),
    () => runWithSession(evaluated, conduct),
    { formerly: () => formerSchemaIdentity(evaluated) },
  );
  const { output, session } = (await resolved(ctx, result)).wire as { output: Json; session: BoundSession };
  await bindSession(ctx, step.id, session);
  return Value.ofWire(output);
}
