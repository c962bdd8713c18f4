import type { StoredFile } from "../../../contracts/agents/adapters.js";
import type { InputMessage, RequestedCall } from "../../../contracts/agents/model-call.js";
import { messageOf, RunError } from "../../../contracts/errors.js";
import { isRecord, type Json } from "../../../contracts/json.js";
import { withRevived } from "../../../contracts/json-schema/revive.js";
import { childPath, indexedPath } from "../../../contracts/paths.js";
import type { Checked } from "../../../contracts/schema.js";
import { clip, listChoices } from "../../../contracts/text.js";
import { nameFor } from "../../../definition/tool-names.js";
import { load, storeIfLarge } from "../../calls/stored-values.js";
import { nonCancellable, type RunContext, type StepContext } from "../../context.js";
import { isCatchable, isUnforeseen, stopAt } from "../../ended.js";
import { evaluateValue } from "../../evaluate.js";
import { withRecord } from "../../execution/records.js";
import { Value } from "../../value.js";
import { placeholderFor } from "../failed-turn.js";
import type { Agent } from "../turn.js";
import { callOffer } from "./call-offer.js";
import type { AnsweredCall } from "./details.js";
import type { Offer } from "./offers.js";

/** A call that a model has asked for. */
export interface Asked {
  call: RequestedCall;
  /** Absent if the step has no such tool. */
  offer?: Offer;
  /** Counts the step's calls from 0. */
  number: number;
  /** Sets what the conversation has as the call's result. */
  say(result: InputMessage): void;
}

/** The output may hold what `toModelOutput` was to keep from the model, so this stands in until that has returned. */
const NOT_SHOWN = "The call succeeded, but its result cannot be shown.";

const pathOf = ({ path }: RunContext, id: string, number: number): string => childPath(path, indexedPath(id, number));

/** Makes a call that no model has asked for, such as a verifier's, under a path and a record as theirs have. */
export function callForAgent(agent: Agent, id: string, call: (ctx: StepContext) => Promise<Value>): Promise<Value> {
  return withRecord(agent.ctx, pathOf(agent.ctx, id, agent.toolCalls++), "tool", call);
}

function inputOf({ call, offer }: Asked): Checked<unknown> {
  try {
    const given: unknown = JSON.parse(call.arguments);
    return { value: offer?.wrapped && isRecord(given) ? given.input : given };
  } catch (error) {
    return { problem: `the arguments are not JSON: ${messageOf(error)}` };
  }
}

/** Keeps how a call has ended, if the step's `details` are to list it. */
export function keepDetails({ toolbox }: Agent, asked: Asked, end: Pick<AnsweredCall, "output" | "error">): void {
  if (toolbox.answered === undefined) return;
  const { call, offer, number } = asked;
  const input = inputOf(asked);
  const given = input.problem === undefined ? input.value : call.arguments;
  toolbox.answered[number] = { call, tool: offer?.id ?? call.name, input: given, ...end };
}

async function attempt(
  agent: Agent,
  ctx: StepContext,
  asked: Asked,
  files: StoredFile[],
  share: number,
): Promise<Value> {
  const { call, offer, say } = asked;
  if (offer === undefined) {
    const choices = listChoices(agent.toolbox.offers.map(({ name }) => name));
    throw new RunError("no_route", `there is no tool ${JSON.stringify(clip(call.name, 100))}. Tools: ${choices}.`);
  }
  const given = inputOf(asked);
  if (given.problem !== undefined) throw new RunError("input_invalid", given.problem);
  const onBegin = (): void => say(placeholderFor(call, "underWay"));
  // A session counts a call that waits at its gate as under way, and that is in the keys of cached steps. A thread does not.
  if (agent.step.thread === undefined) onBegin();
  return withRevived(offer.input, given.value, (input) =>
    callOffer(agent, ctx, { offer, input: Value.of(input, "input"), files, share, onBegin }),
  );
}

async function shownOf(ctx: RunContext, { toModelOutput }: Offer, output: Value): Promise<Json> {
  // The call has ended, so its result is kept even if the step is being cancelled.
  const shielded = nonCancellable(ctx);
  await load(shielded, output);
  const shown = await evaluateValue(shielded, "toModelOutput", () => toModelOutput?.(output.copy())).catch((thrown) => {
    throw stopAt(ctx.path, thrown);
  });
  return (await storeIfLarge(shielded, shown)).wire;
}

/**
 * Makes a call under a path and a record of its own, such as `review/files.read[2]`, and says its result. A failure is a
 * result too, since a provider refuses a transcript with an unanswered call.
 */
export async function answerCall(agent: Agent, ctx: RunContext, asked: Asked, share: number): Promise<void> {
  const { call, offer, number, say } = asked;
  const path = pathOf(ctx, offer?.id ?? nameFor(call.name), number);
  const kind = offer?.kind === "workflow" ? "subworkflow" : "tool";
  const named = { role: "tool", id: call.id, name: call.name } as const;
  const files: StoredFile[] = [];
  let output: Value;
  try {
    output = await withRecord(ctx, path, kind, (here) => attempt(agent, here, asked, files, share));
  } catch (thrown) {
    const stop = stopAt(path, thrown);
    // A plan goes on to the reply's other calls, which may have gates open too.
    if (isUnforeseen(stop)) return;
    if (!isCatchable(stop)) throw stop;
    keepDetails(agent, asked, { error: { code: stop.code, message: stop.reason } });
    return say({ ...named, output: `${stop.code}: ${stop.reason}`, failed: true });
  }
  keepDetails(agent, asked, { output });
  const result = { ...named, output: output.encoded.wire, ...(files.length > 0 && { files }) };
  if (offer?.toModelOutput === undefined) return say(result);
  say({ ...result, shown: NOT_SHOWN });
  say({ ...result, shown: await shownOf({ ...ctx, path }, offer, output) });
}
