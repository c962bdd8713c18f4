import { awaitsReply, type Conversation, importMessages, isEmpty } from "../../contracts/agents/thread.js";
import { digestJson } from "../../contracts/digest-json.js";
import { RunError } from "../../contracts/errors.js";
import type { Json } from "../../contracts/json.js";
import { noSpend, type Spend } from "../../contracts/spend.js";
import { digest } from "../../contracts/text.js";
import type { AgentStep } from "../../definition/kinds/agent.js";
import { runOperation } from "../calls/retrying.js";
import { reuseOrRun } from "../calls/reuse-or-run.js";
import { resolved } from "../calls/stored-values.js";
import { nonCancellable, type StepContext } from "../context.js";
import { HeldThread } from "../threads/held.js";
import { bindTurn, type TakenTurn, ThreadTurn } from "../threads/thread-turn.js";
import { Value } from "../value.js";
import { type EvaluatedStep, evaluateStep, identityOf, kindOf } from "./evaluate-step.js";
import { keptAfter } from "./failed-turn.js";
import { formerSchemaIdentity } from "./schema-identity.js";
import { type BoundSession, bindSession, KEEPS_TURNS, newSessionId, threadSessionId } from "./sessions.js";
import { detailsOf } from "./tools/details.js";
import type { Agent, Turn, TurnStart } from "./turn.js";

/** Has the conversation of one step. The step's output is `sessionId` and the members of `value`. */
export type Conduct = (agent: Agent, start: TurnStart) => Promise<Turn & { value: object }>;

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

/** Returns the conversation that the step's `messages` make. */
function seedOf({ ctx }: Agent, { encoded }: Value): Promise<Conversation> {
  return runOperation(ctx, importMessages, encoded.wire, { dispatch: "local", bytes: encoded.bytes });
}

async function requireAwaited({ ctx }: Agent, { state, unsent = [] }: Conversation): Promise<void> {
  if (unsent.some(({ role }) => role !== "system")) return;
  if (await runOperation(ctx, awaitsReply, { state }, { dispatch: "local" })) return;
  const has = state === null ? "is empty" : "ends with a reply";
  throw new RunError(
    "input_invalid",
    `there is no "prompt", and the conversation ${has}, so there is nothing to answer`,
  );
}

async function takeTurnInSession(agent: EvaluatedStep & Agent, conduct: Conduct): ReturnType<Conduct> {
  const { ctx, earlier, messages, prompt } = agent;
  const session = messages === undefined ? earlier : { id: newSessionId(ctx), ...(await seedOf(agent, messages)) };
  if (prompt.text === undefined) await requireAwaited(agent, session ?? { state: null });
  return conduct(agent, { session, prompt });
}

/** Waits for the thread, and leaves in it all that the turn has said, however the turn ends. */
async function takeTurnInThread(agent: EvaluatedStep & Agent, name: string, conduct: Conduct): ReturnType<Conduct> {
  const { ctx, messages, prompt } = agent;
  const thread = await HeldThread.acquire(ctx, name);
  let handsOn = false;
  try {
    if (messages !== undefined && isEmpty(thread.head.conversation))
      thread.head = { ...thread.head, conversation: await seedOf(agent, messages) };
    const threadTurn = await ThreadTurn.begin(ctx, thread, prompt);
    const { before, point } = threadTurn.placement;
    if (prompt.text === undefined && point === undefined) await requireAwaited(agent, before);
    Object.assign(agent, { threadTurn, resumed: threadTurn.reusesCalls, ctx: { ...ctx, scope: thread.scope } });
    const turn = await conduct(agent, { session: { id: threadSessionId(name), ...before }, prompt, point }).catch(
      async (error) => {
        if (agent.reached !== undefined) await threadTurn.fail(keptAfter(error, agent.reached));
        throw error;
      },
    );
    await threadTurn.end(turn.session);
    handsOn = turn.session.unsent !== undefined;
    return turn;
  } finally {
    agent.ctx = ctx;
    thread.release(handsOn);
  }
}

/** Returns the step's output with its session and its turn in a thread, since the journal and the cache must keep all. */
async function runWithSession(evaluated: EvaluatedStep, conduct: Conduct): Promise<Value> {
  const agent: EvaluatedStep & Agent = { ...evaluated, kind: await kindOf(evaluated) };
  const { ctx, thread, kind, meter } = agent;
  const { follower, planner, underWay } = ctx.execution;
  const inputs = (): Json => identityOf(evaluated);
  if (follower?.upgrade !== undefined) {
    agent.follows = digestJson(inputs());
    meter.record((await follower.takeOver<Spend>(ctx, "spent")) ?? noSpend());
  }
  underWay.spent.set(ctx.path, () => meter.spent);
  underWay.turns.set(ctx.path, { inputs, external: kind === "external" });
  try {
    // A plan only repeats the model's replies, for which it needs no conversation.
    const turn = await (planner !== undefined
      ? conduct(agent, { prompt: agent.prompt })
      : thread === undefined
        ? takeTurnInSession(agent, conduct)
        : takeTurnInThread(agent, thread, conduct));
    const output = { sessionId: turn.session.id, ...turn.value, ...(await detailsOf(agent)) };
    return Value.record({ output, session: Value.ofWire(boundAfter(agent, turn)), turn: agent.threadTurn?.taken });
  } catch (error) {
    if (planner === undefined) await bindFailedTurn(agent, error);
    throw error;
  } finally {
    underWay.turns.delete(ctx.path);
    underWay.spent.delete(ctx.path);
  }
}

/** A step with a workspace is taken for a coding agent's, since only the worker knows what an adapter is. */
const mayMutate = ({ thread, cwd, toolbox }: EvaluatedStep): boolean =>
  (thread ?? cwd) !== undefined || toolbox.offers.some(({ mutates }) => mutates);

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
    { formerly: () => formerSchemaIdentity(evaluated), undo: evaluated.toolbox.undo, mutates: mayMutate(evaluated) },
  );
  const { output, session, turn } = (await resolved(ctx, result)).wire as {
    output: Json;
    session: BoundSession;
    turn?: TakenTurn;
  };
  if (evaluated.thread !== undefined && turn !== undefined) bindTurn(ctx, evaluated.thread, turn);
  await bindSession(ctx, step.id, session);
  return Value.ofWire(output);
}
