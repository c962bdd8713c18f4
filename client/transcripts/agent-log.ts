// A transcript costs a run nothing, because it is read from the operations that the run makes anyway. A model call's
// request has the conversation so far, and its result has that with the reply. On Temporal the operations come from
// history, and `testRun` passes them on as they happen.
import { type ExternalTurnRequest, runExternalTurn, type TurnResult } from "../../contracts/agents/external-turn.js";
import {
  callModel,
  type Generated,
  type InputMessage,
  type ModelRequest,
  type RequestedCall,
} from "../../contracts/agents/model-call.js";
import type { TurnPoint } from "../../contracts/agents/thread.js";
import { type Followed, type FollowedReply, followJournal, isReplyKey, pathOfKey } from "../../contracts/follow.js";
import { type JournalEntry, type Lookup, type Noted, readJournal, writeJournal } from "../../contracts/journal.js";
import { isRecord, type Json } from "../../contracts/json.js";
import { type Invocation, runTool, type ToolRequest, type ToolResult } from "../../contracts/operations.js";
import type { Spend } from "../../contracts/spend.js";

/** A call that a model has asked for. `output` is in wire form, and is there once the call is known to have succeeded. */
export type LoggedCall = RequestedCall & { output?: Json };

/** What an agent step's operations show of its conversation with a model. */
export interface ModelLog {
  thread?: string;
  transcript?: Json;
  /** What was sent after the transcript's end, and has had no reply. */
  unsent: InputMessage[];
  /** By their number in the step, which is the index in a call's path. */
  calls: LoggedCall[];
  /** The number of the first call whose result the model has not been sent. */
  answered: number;
}

/** One turn of a coding agent, or of a user's own host. */
export interface ExternalTurnLog {
  request: ExternalTurnRequest;
  ended?: Extract<TurnResult, { type: "ended" }>;
}

/** What one model call has added to the transcript `before`. */
interface Generation {
  before?: Json;
  spend: Spend;
  unpriced?: true;
  /** It continues or replaces the reply before it. */
  goesOn: boolean;
}

/** Splits a call's path, such as `review/files.read[2]`, into its agent's path, its tool's id and its number. */
export function partsOfCall(path: string): { step: string; tool: string; number: number } {
  const [, step = "", tool = "", number] = /^(.*)\/([^/]*)\[(\d+)\]$/s.exec(path) ?? [];
  return { step, tool: tool.replaceAll("%2F", "/"), number: Number(number) };
}

/** Gathers what a run's operations show of its agent steps. It is given each operation as that begins and as it ends. */
export class AgentLog {
  /** By a step's path. */
  readonly models = new Map<string, ModelLog>();
  /** By a step's path, and then by the turn's name. */
  readonly externalTurns = new Map<string, Map<string, ExternalTurnLog>>();
  /** By path: the outputs in the journal, in wire form. `reused` says that one is from the run that this one retries. */
  readonly journaled = new Map<string, { output: Json; reused: boolean }>();
  /** By the JSON of the transcript that each gave. A transcript of an earlier release does not hold its replies' cost. */
  readonly generations = new Map<string, Generation>();

  began({ op, request }: Partial<Invocation>): void {
    if (op === callModel.name) this.asked(request as ModelRequest);
    else if (op === runExternalTurn.name) this.externalTurn(request as ExternalTurnRequest);
  }

  /** A model call's fault holds the text that had arrived. */
  failed({ op, request }: Partial<Invocation>, fault: unknown): void {
    if (op === callModel.name && isRecord(fault)) this.replied(request as ModelRequest, fault);
  }

  ended({ op, request }: Partial<Invocation>, outcome: unknown): void {
    if (op === callModel.name) this.replied(request as ModelRequest, outcome as Partial<Generated>);
    else if (op === runExternalTurn.name) {
      const result = outcome as TurnResult;
      if (result.type === "ended") this.externalTurn(request as ExternalTurnRequest).ended = result;
    } else if (op === runTool.name && request !== undefined) {
      this.returned((request as ToolRequest).step, (outcome as ToolResult).output.wire);
    } else if (op === writeJournal.name) {
      for (const note of outcome as Noted[]) {
        if ("output" in note) this.noted(note, false);
        else if ("resumes" in note && note.resumes) this.resumed(note.turn, note.resumes);
      }
    } else if (op === readJournal.name) {
      for (const { entry } of outcome as Lookup[]) if (entry !== undefined) this.noted(entry, true);
    } else if (op === followJournal.name) {
      for (const { entry } of outcome as Followed[]) if (entry !== undefined && !entry.stopped) this.followed(entry);
    }
  }

  /** Takes the output of whatever has this path, and keeps it if that is an agent's call. */
  returned(path: string, output: Json): void {
    const call = this.callAt(path);
    if (call !== undefined) call.output = output;
  }

  /** Returns the call that has this path, if a model has asked for it. */
  callAt(path: string): LoggedCall | undefined {
    const { step, number } = partsOfCall(path);
    return this.models.get(step)?.calls[number];
  }

  private noted({ step, output }: JournalEntry, reused: boolean): void {
    this.returned(step, output.wire);
    this.journaled.set(step, { output: output.wire, reused });
  }

  /** An upgraded run takes an open turn again from its journal, so its history has no request for the earlier replies. */
  private followed({ step: key, output }: JournalEntry): void {
    if (!isReplyKey(key)) return this.returned(key, output.wire);
    const { thread, transcript, calls }: FollowedReply = JSON.parse(output.wire as string);
    const log = this.model(pathOfKey(key));
    Object.assign(log, { thread, transcript, answered: log.calls.length });
    log.calls.push(...calls);
  }

  /** A retry goes on with a turn, whose earlier calls keep their numbers. The note may come after its first request. */
  private resumed(step: string, { state, unsent = [], calls = [], toolCalls }: TurnPoint): void {
    const before: LoggedCall[] = [...Array(toolCalls), ...calls.map((call) => ({ ...call }))];
    const log = { transcript: state, unsent: calls.length > 0 ? [] : unsent, calls: before, answered: toolCalls };
    takeResults(log, unsent);
    const since = this.models.get(step);
    const joined = since && { ...since, calls: [...before, ...since.calls], answered: before.length + since.answered };
    this.models.set(step, joined ?? log);
  }

  private model(step: string): ModelLog {
    const log = this.models.get(step) ?? { unsent: [], calls: [], answered: 0 };
    this.models.set(step, log);
    return log;
  }

  private asked({ step, thread, transcript, said, summarize }: ModelRequest): void {
    // A summary shows in the transcript of the step's next request.
    if (summarize !== undefined) return;
    const log = Object.assign(this.model(step), { thread, transcript, unsent: said });
    takeResults(log, said);
    log.answered = log.calls.length;
  }

  private replied(request: ModelRequest, { transcript, calls = [], spend, unpriced }: Partial<Generated>): void {
    if (transcript === undefined || request.summarize !== undefined) return;
    const log = Object.assign(this.model(request.step), { transcript, unsent: [] });
    log.calls.push(...calls.map((call) => ({ ...call })));
    const generation = spend && { before: request.transcript, spend, unpriced, goesOn: request.said.length === 0 };
    if (generation) this.generations.set(JSON.stringify(transcript), generation);
  }

  private externalTurn(request: ExternalTurnRequest): ExternalTurnLog {
    const step = request.of?.step ?? request.label;
    const turns = this.externalTurns.get(step) ?? new Map<string, ExternalTurnLog>();
    const turn = turns.get(request.turn) ?? { request };
    this.externalTurns.set(step, turns.set(request.turn, turn));
    return turn;
  }
}

/** What is said after a round of calls begins with their results, in the same order. */
function takeResults({ calls, answered }: ModelLog, said: InputMessage[]): void {
  for (const [index, call] of calls.slice(answered).entries()) {
    const result = said[index];
    if (result?.role === "tool" && !result.failed) call.output = result.output;
  }
}
