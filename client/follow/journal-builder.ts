import { callModel, type Generated, type ModelRequest } from "../../contracts/agents/model-call.js";
import {
  type Aspect,
  aspectOf,
  type Followed,
  type FollowedEntry,
  type FollowedJournal,
  type FollowedReply,
  type FollowedTurn,
  followJournal,
} from "../../contracts/follow.js";
import { type Lookup, type Noted, readJournal, writeJournal } from "../../contracts/journal.js";
import type { Json } from "../../contracts/json.js";
import type { Invocation } from "../../contracts/operations.js";
import { wireBytes } from "../../contracts/values.js";
import { hashInputs } from "../../storage/journal.js";
import type { OperationListener } from "../history-operations.js";
import { finishedCalls, toolRequests } from "./tool-calls.js";

const STOPPED = aspectOf("", "stopped");

/** Builds the journal that a follower needs from the operations in a run's histories, which it is given in order. */
export class JournalBuilder implements OperationListener {
  readonly entries: Map<string, FollowedEntry>;
  /** The keys that these histories, and not only the base, have recorded or reused. */
  readonly seen = new Set<string>();
  /** The inputs of the entries, where history has them. Large ones are references to storage. */
  readonly inputs = new Map<string, Json>();
  /** The paths of the steps that have been compensated. */
  readonly undone = new Set<string>();
  private readonly keySeeds: Map<string, string>;
  private readonly turns: Map<string, FollowedTurn>;
  /** By the path of each agent step that has no entry yet: its model's replies, in order. */
  private readonly replies = new Map<string, { turn: number; generation: number; reply: FollowedReply }[]>();

  /** If the run has followed a journal itself, `base` is that one. Entries that the run has yet to reach stay valid. */
  constructor(base?: FollowedJournal) {
    this.entries = new Map(base?.entries.map((entry) => [entry.step, entry]));
    this.keySeeds = new Map(base?.keySeeds);
    this.turns = new Map(base?.turns?.map((begun) => [begun.turn, begun]));
  }

  journal(): FollowedJournal {
    return { v: 1, entries: [...this.entries.values()], keySeeds: [...this.keySeeds], turns: [...this.turns.values()] };
  }

  /** Adds something that no history has. */
  add(path: string, aspect: Aspect, inputs: Json, value: unknown): void {
    const [step, wire] = [aspectOf(path, aspect), value as Json];
    this.entries.set(step, { step, hash: hashInputs(inputs), output: { wire, bytes: wireBytes(wire) } });
  }

  /** Adds the model's replies in a turn that is still open. They hold for as long as its step has this identity. */
  addReplies(path: string, identity: string): void {
    for (const { turn, generation, reply } of this.replies.get(path) ?? [])
      this.add(path, `reply${turn}.${generation}`, identity, JSON.stringify(reply));
  }

  began(invocation: Partial<Invocation>): void {
    for (const { step, keySeed } of toolRequests(invocation)) {
      this.keySeeds.set(step, keySeed);
      this.entries.delete(step);
    }
  }

  ended(invocation: Partial<Invocation>, result: unknown): void {
    const { op, request } = invocation;
    for (const { entry, inputs } of finishedCalls(invocation, result)) this.set(entry, inputs);
    if (op === callModel.name) this.replied(request as ModelRequest, result as Partial<Generated>);
    else if (op === writeJournal.name) for (const note of result as Noted[]) this.noted(note);
    else if (op === readJournal.name) for (const { entry } of result as Lookup[]) entry && this.set(entry);
    else if (op === followJournal.name)
      for (const { entry } of result as Followed[]) entry && this.seen.add(entry.step);
  }

  private noted(note: Noted): void {
    if ("undone" in note) this.undone.add(note.undone);
    else if ("turn" in note) this.turns.set(note.turn, note);
    else {
      const { inputs, ...entry } = note;
      const isStop = entry.step.endsWith(STOPPED);
      this.set(isStop ? { ...entry, step: entry.step.slice(0, -STOPPED.length), stopped: true } : entry, inputs);
    }
  }

  protected set(entry: FollowedEntry, inputs?: Json): void {
    const { step } = entry;
    this.entries.set(step, entry);
    this.seen.add(step);
    this.replies.delete(step);
    if (inputs === undefined) this.inputs.delete(step);
    else this.inputs.set(step, inputs);
  }

  private replied({ step, thread, turn, generation, summarize }: ModelRequest, reply: Partial<Generated>): void {
    if (summarize !== undefined || reply.calls === undefined) return;
    // A turn that has begun anew replaces what was said in it.
    const before = (this.replies.get(step) ?? []).filter(
      (each) => (each.turn - turn || each.generation - generation) < 0,
    );
    this.replies.set(step, [...before, { turn, generation, reply: { ...(reply as Generated), thread } }]);
  }
}
