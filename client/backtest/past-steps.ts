import { storeFiles } from "../../contracts/agents/adapters.js";
import { listTools } from "../../contracts/agents/listed-tools.js";
import { callModel, type ModelRequest } from "../../contracts/agents/model-call.js";
import { type Conversation, type Head, readHead } from "../../contracts/agents/thread.js";
import { keyOfRequest, type PastStep } from "../../contracts/backtest.js";
import type { Envelope } from "../../contracts/envelope.js";
import type { Failure } from "../../contracts/errors.js";
import { type Followed, type FollowedEntry, followJournal, isWork, type NotedStop } from "../../contracts/follow.js";
import { readJournal, toolInputs } from "../../contracts/journal.js";
import { canonicalJson, isRecord, type Json } from "../../contracts/json.js";
import { type AttemptResult, type Fault, type Invocation, runToolBatch } from "../../contracts/operations.js";
import type { Spend } from "../../contracts/spend.js";
import { encodeValue } from "../../contracts/values.js";
import { hashInputs } from "../../storage/journal.js";
import { JournalBuilder } from "../follow/journal-builder.js";
import { toolRequests } from "../follow/tool-calls.js";

/** The failures that are the world's doing although no call was made. Any other such failure is the code's. */
const WITHOUT_CALL: readonly string[] = ["approval_rejected", "suspend_timeout", "budget_exceeded"];

/**
 * Gathers what a backtest needs beside a run's journal: when each step ended, which were cut short, and what agent steps
 * read and spent. An older run noted no failures, so those are taken from its activities and its envelopes.
 */
export class PastSteps extends JournalBuilder {
  /** The workflow's time at the event that is being read. */
  now = 0;
  readonly steps = new Map<string, PastStep>();
  readonly spend = new Map<string, number>();
  readonly threads = new Map<string, Conversation>();
  readonly reads = new Map<string, unknown>();
  /** By the JSON of its transcript: each conversation that a thread was found to have. */
  private readonly heads = new Map<string, Conversation>();
  /** By path: how a call's latest attempt has failed. */
  private readonly faults = new Map<string, { fault: Fault; at: number }>();
  private inherits = false;

  override began(invocation: Partial<Invocation>): void {
    super.began(invocation);
    for (const { step, tool, input, context } of toolRequests(invocation)) {
      const inputs = toolInputs(tool, input, context);
      this.steps.set(step, { inputs, hash: hashInputs(inputs), at: this.now });
      this.faults.delete(step);
    }
    if (invocation.op !== callModel.name) return;
    const { step, transcript = null } = invocation.request as ModelRequest;
    const found = this.heads.get(canonicalJson(transcript));
    if (found !== undefined && !this.threads.has(step)) this.threads.set(step, found);
    this.steps.set(step, { at: this.now });
  }

  override ended(invocation: Partial<Invocation>, result: unknown): void {
    const { op = "", request } = invocation;
    this.inherits = op === readJournal.name;
    super.ended(invocation, result);
    if (op === callModel.name) this.count(request as ModelRequest, result);
    else if (op === listTools.name || op === storeFiles.name) this.reads.set(keyOfRequest(op, request), result);
    else if (op === readHead.name) {
      const { conversation } = (result as { head: Head }).head;
      this.heads.set(canonicalJson(conversation.state), conversation);
    } else if (op === followJournal.name) {
      for (const { entry } of result as Followed[]) delete this.steps.get(entry?.step ?? "")?.inherited;
    } else if (op === runToolBatch.name) {
      for (const [index, { step }] of toolRequests(invocation).entries()) {
        const reply = (result as AttemptResult<unknown>[])[index];
        if (reply !== undefined && "fault" in reply) this.faults.set(step, { fault: reply.fault, at: this.now });
      }
    }
  }

  failed(invocation: Partial<Invocation>, fault: unknown): void {
    if (!isRecord(fault)) return;
    if (invocation.op === callModel.name) this.count(invocation.request as ModelRequest, fault);
    for (const { step } of toolRequests(invocation))
      this.faults.set(step, { fault: fault as unknown as Fault, at: this.now });
  }

  /** Call it where the run goes on from all that has been read so far, and may not need all of that. */
  inheritAll(): void {
    for (const step of this.steps.values()) step.inherited = true;
  }

  /** Call it once a workflow's history has been read. `notesStops` says whether its steps noted their own failures. */
  closeHistory(records: Envelope["steps"], notesStops: boolean): void {
    for (const { id, type, status, error, ended_at = "" } of records) {
      const known = this.steps.get(id);
      if (known?.entry !== undefined) continue;
      const at = Date.parse(ended_at) || this.now;
      const { fault } = this.faults.get(id) ?? {};
      this.faults.delete(id);
      if (error === undefined || notesStops) {
        if (status === "cancelled" && isWork(type)) this.steps.set(id, known ?? { at });
      } else if (!isWork(type)) this.steps.set(id, { at, failure: error, inherited: true });
      else if (known !== undefined || WITHOUT_CALL.includes(error.code))
        this.stop(id, fault?.code === error.code ? fault : error, at);
    }
    // A child's envelope has the records of only some of its steps.
    for (const [path, { fault, at }] of notesStops ? [] : this.faults)
      if (this.steps.get(path)?.entry === undefined) this.stop(path, fault, at);
    this.faults.clear();
  }

  protected override set(entry: FollowedEntry, given?: Json): void {
    const { step, hash } = entry;
    const known = this.steps.get(step);
    const inputs = given ?? (known?.hash === hash ? known.inputs : undefined);
    this.steps.set(step, { entry, hash, inputs, at: this.now, ...(this.inherits && { inherited: true }) });
  }

  private stop(step: string, { code, message, data }: Failure, at: number): void {
    const known = this.steps.get(step);
    const stop: NotedStop = { failure: { code, message, step, data } };
    const entry: FollowedEntry = { step, hash: "", output: encodeValue(JSON.stringify(stop)), stopped: true };
    this.steps.set(step, { ...known, entry, at });
  }

  private count({ step }: ModelRequest, outcome: unknown): void {
    const { spend } = outcome as { spend?: Spend };
    this.spend.set(step, (this.spend.get(step) ?? 0) + (spend?.nanoUsd ?? 0));
  }
}
