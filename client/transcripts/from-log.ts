import type { InputMessage } from "../../contracts/agents/model-call.js";
import type { AssistantMessage, Message, MessageSpend } from "../../contracts/agents/transcript.js";
import { isRecord, type Json } from "../../contracts/json.js";
import { addSpend } from "../../contracts/spend.js";
import { isStoredRef } from "../../contracts/values.js";
import type { Storage } from "../../storage/storage.js";
import { readTranscript } from "../../storage/transcripts.js";
import { getValue, resolveValue } from "../../storage/values.js";
import { plainJson } from "../model-messages.js";
import type { AgentLog, ExternalTurnLog, ModelLog } from "./agent-log.js";
import { type Transcript, toTranscript } from "./transcript.js";

/** What an agent step that has succeeded leaves in the journal. */
interface Outcome {
  output: Json;
  session: { kind: "model" | "external"; adapter: string; state: Json; unsent?: InputMessage[] };
}

/** Returns what a step has left in the journal, if it is an agent's. Another step's large output is not loaded. */
async function outcomeOf(storage: Storage, log: AgentLog, step: string): Promise<Outcome | undefined> {
  const follow = async (wire?: Json) => (isStoredRef(wire) ? getValue(storage, wire.sha256) : wire);
  const wire = log.journaled.get(step)?.output;
  if (isStoredRef(wire) && !wire.preview?.startsWith('{"output":')) return undefined;
  const outcome = await follow(wire);
  if (!isRecord(outcome) || !("output" in outcome)) return undefined;
  const session = await follow(outcome.session as Json);
  const isAgents = isRecord(session) && "state" in session && (session.kind === "model" || session.kind === "external");
  return isAgents ? ({ output: outcome.output, session } as Outcome) : undefined;
}

/** Returns the paths of the agent steps that a log has a transcript of. */
export async function agentStepsIn(storage: Storage, log: AgentLog): Promise<string[]> {
  const steps = new Set([...log.models.keys(), ...log.externalTurns.keys()]);
  for (const step of log.journaled.keys()) {
    if (!steps.has(step) && (await outcomeOf(storage, log, step))) steps.add(step);
  }
  return [...steps];
}

/** The calls of the last reply that have succeeded, though the model has not been sent their results. */
function unsentResults({ calls, answered }: ModelLog): InputMessage[] {
  return calls
    .slice(answered)
    .flatMap(({ id, name, output }) => (output === undefined ? [] : [{ role: "tool", id, name, output }]));
}

/** Gives each reply that an earlier release stored the spend that history has for it, from the last reply backwards. */
function withSpend(messages: Message[], { generations }: AgentLog, transcript: Json | undefined): Message[] {
  const previous = (wire: Json | undefined) => generations.get(JSON.stringify(wire));
  let generation = previous(transcript);
  const complete = (message: Message): Message => {
    if (message.role !== "assistant") return message;
    let spend: MessageSpend | undefined;
    for (let goesOn = true; goesOn && generation !== undefined; generation = previous(generation.before)) {
      spend = { ...(spend ? addSpend(spend, generation.spend) : generation.spend), unpriced: generation.unpriced };
      ({ goesOn } = generation);
    }
    return { ...message, spend: message.spend ?? spend };
  };
  return messages.toReversed().map(complete).reverse();
}

function replyOf(adapter: string, text: string, spend?: MessageSpend): AssistantMessage {
  return { role: "assistant", adapter, parts: [{ type: "text", text }], limit: 0, spend };
}

function externalMessages({ request, ended }: ExternalTurnLog): Message[] {
  const { adapter, system, prompt, files = [] } = request;
  return [
    ...(system === undefined ? [] : [{ role: "system", text: system } as const]),
    { role: "user", text: prompt as string, files: [...files] },
    ...(ended === undefined ? [] : [replyOf(adapter, ended.text.wire as string, ended.progress.spend)]),
  ];
}

/** An external agent keeps its own conversation, so of a step that has not run, there is only the reply. */
async function externalReply(storage: Storage, { output, session }: Outcome): Promise<Message> {
  const bound = plainJson(await resolveValue(storage, output)) as { text?: string; output?: Json };
  return replyOf(session.adapter, bound.text ?? JSON.stringify(bound.output ?? bound));
}

/** Returns an agent step's transcript, unless the log has nothing of such a step. */
export async function transcriptIn(storage: Storage, log: AgentLog, step: string): Promise<Transcript | undefined> {
  const turns = log.externalTurns.get(step);
  if (turns !== undefined) {
    const messages = await resolveValue(storage, [...turns.values()].flatMap(externalMessages) as unknown as Json);
    return { ...toTranscript(messages as unknown as Message[]), external: true };
  }
  const read = async (transcript: Json | undefined, unsent?: InputMessage[]): Promise<Transcript> =>
    toTranscript(withSpend(await readTranscript(storage, transcript, unsent), log, transcript));

  const model = log.models.get(step);
  const outcome = await outcomeOf(storage, log, step);
  if (outcome === undefined) return model && read(model.transcript, [...model.unsent, ...unsentResults(model)]);
  const { kind, state, unsent } = outcome.session;
  if (model !== undefined) return read(state, unsent);
  const source = log.journaled.get(step)?.reused ? "retry" : "cache";
  if (kind === "model") return { ...(await read(state, unsent)), source };
  return { ...toTranscript([await externalReply(storage, outcome)]), source, external: true };
}

/** Returns the path and the transcript of each agent step in a log. */
export async function transcriptsIn(storage: Storage, log: AgentLog): Promise<[string, Transcript][]> {
  const all: [string, Transcript][] = [];
  for (const step of await agentStepsIn(storage, log))
    all.push([step, (await transcriptIn(storage, log, step)) as Transcript]);
  return all;
}
