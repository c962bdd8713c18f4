import { RunError } from "../../contracts/errors.js";
import { isForFollowers, pathsAround } from "../../contracts/follow.js";
import {
  type BegunTurn,
  type Journal,
  type JournalEntry,
  type Lookup,
  type Noted,
  readJournal,
  writeJournal,
} from "../../contracts/journal.js";
import type { Invocation } from "../../contracts/operations.js";
import type { WorkflowRef } from "../../internals/temporal-history.js";
import type { ClientContext } from "../context.js";
import { finishedCalls, toolRequests } from "../follow/tool-calls.js";
import type { OperationListener } from "../history-operations.js";
import { readOperations } from "../read-operations.js";

export function historyExpired(runId: string, which: string): RunError {
  return new RunError(
    "history_expired",
    `a retry must know what ${JSON.stringify(runId)} has finished, but the server no longer retains ${which}. ` +
      "Start a new run, if it is safe to do that work again.",
  );
}

/** Gathers a run's journal from the histories of its root and of every child. */
export class JournalReader implements OperationListener {
  /** Every history that has been read, the root's first. */
  workflows: WorkflowRef[] = [];
  private readonly entries: Map<string, JournalEntry>;
  private readonly keySeeds: Map<string, string>;
  private readonly turns: Map<string, BegunTurn>;
  /** The steps that these histories, and not the base, have called or noted. */
  private readonly seen = new Set<string>();
  private readonly undone = new Set<string>();

  /**
   * If the run was a retry, `base` is the journal that it started with. Entries that the run never reached stay valid.
   */
  constructor(
    private readonly context: ClientContext,
    base?: Journal,
  ) {
    this.entries = new Map(base?.entries.map((entry) => [entry.step, entry]));
    this.keySeeds = new Map(base?.keySeeds);
    this.turns = new Map(base?.turns?.map((begun) => [begun.turn, begun]));
  }

  /** Whether any step was compensated in the histories that have been read. */
  get foundUndone(): boolean {
    return this.undone.size > 0;
  }

  found(step: string): boolean {
    return this.seen.has(step);
  }

  /** Reads some of the root's histories, and those of the children that they started. */
  async read(histories: WorkflowRef[]): Promise<Journal> {
    this.workflows = await readOperations(this.context, histories, this, (id) => historyExpired(id, "its history"));
    // A compensated step must run again with a new idempotency key, or the service would take the call for a repeat.
    return {
      v: 1,
      entries: [...this.entries.values()].filter(({ step }) => !this.isUndone(step)),
      keySeeds: [...this.keySeeds].filter(([step]) => !this.isUndone(step)),
      ...(this.turns.size > 0 && { turns: [...this.turns.values()].map((begun) => this.withUndone(begun)) }),
    };
  }

  private withUndone(begun: BegunTurn): BegunTurn {
    const isUndone = this.isUndone(begun.turn) || [...this.undone].some((path) => path.startsWith(`${begun.turn}/`));
    return isUndone ? { ...begun, undone: true } : begun;
  }

  private isUndone(path: string): boolean {
    return this.undone.size > 0 && pathsAround(path).some((each) => this.undone.has(each));
  }

  began(invocation: Partial<Invocation>): void {
    for (const { step, keySeed } of toolRequests(invocation)) {
      this.seen.add(step);
      this.keySeeds.set(step, keySeed);
      this.entries.delete(step);
    }
  }

  ended(invocation: Partial<Invocation>, result: unknown): void {
    for (const { entry } of finishedCalls(invocation, result)) this.entries.set(entry.step, entry);
    const noted: Noted[] =
      invocation.op === writeJournal.name
        ? (result as Noted[])
        : invocation.op === readJournal.name
          ? (result as Lookup[]).flatMap(({ entry }) => entry ?? [])
          : [];
    for (const note of noted) {
      if ("undone" in note) this.undone.add(note.undone);
      else if ("turn" in note) this.turns.set(note.turn, { turn: note.turn, keySeed: note.keySeed });
      else if (!isForFollowers(note.step)) {
        this.seen.add(note.step);
        const { inputs: _, ...entry } = note;
        this.entries.set(note.step, entry);
      }
    }
  }
}
