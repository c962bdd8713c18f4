import { ledgerWire } from "../../contracts/agents/budget.js";
import { RunError } from "../../contracts/errors.js";
import {
  type BegunTurn,
  type Journal,
  type JournalEntry,
  type Lookup,
  type Noted,
  readJournal,
  toolInputs,
  writeJournal,
} from "../../contracts/journal.js";
import {
  type AttemptResult,
  type Invocation,
  runTool,
  runToolBatch,
  type ToolRequest,
  type ToolResult,
} from "../../contracts/operations.js";
import { PLAIN_MEMO } from "../../contracts/temporal-target.js";
import { internalWire } from "../../contracts/wire.js";
import { eventsOf, type WorkflowRef } from "../../internals/temporal-history.js";
import { hashInputs } from "../../storage/journal.js";
import type { ClientContext } from "../context.js";
import { ignoreNotFound } from "../grpc-errors.js";
import { HistoryOperations, type OperationListener } from "../history-operations.js";

const HISTORIES_AT_ONCE = 8;

/** A missing history must never be taken to mean that its steps have not run. */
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
  readonly workflows: WorkflowRef[] = [];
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
    this.workflows.push(...histories);
    for (let next = 0; next < this.workflows.length; ) {
      const group = this.workflows.slice(next, next + HISTORIES_AT_ONCE);
      next += group.length;
      const reading = group.map((workflow) =>
        this.readHistory(workflow).catch((error) => {
          ignoreNotFound(error);
          throw historyExpired(workflow.workflowId, "its history");
        }),
      );
      await Promise.all(reading);
    }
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
    return (
      this.undone.size > 0 && [...path.matchAll(/[/[]|$/g)].some(({ index }) => this.undone.has(path.slice(0, index)))
    );
  }

  private async readHistory(workflow: WorkflowRef): Promise<void> {
    const operations = new HistoryOperations(this.context.temporal, this);
    // The children that are no part of this run.
    const others = new Set<unknown>();
    for await (const event of eventsOf(this.context.temporal, workflow)) {
      const initiated = event.startChildWorkflowExecutionInitiatedEventAttributes;
      const memo = initiated?.memo?.fields;
      if (memo?.[PLAIN_MEMO] ?? memo?.[internalWire.detachedMemo]) others.add(initiated?.workflowId);
      const child = event.childWorkflowExecutionStartedEventAttributes;
      const { workflowId, runId } = child?.workflowExecution ?? {};
      if (workflowId && runId && !others.has(workflowId) && child?.workflowType?.name !== ledgerWire.type)
        this.workflows.push({ workflowId, runId });
      await operations.take(event);
    }
  }

  began(invocation: Partial<Invocation>): void {
    for (const { step, keySeed } of toolRequests(invocation)) {
      this.seen.add(step);
      this.keySeeds.set(step, keySeed);
      this.entries.delete(step);
    }
  }

  ended(invocation: Partial<Invocation>, result: unknown): void {
    const replies = (invocation.op === runTool.name ? [{ result }] : result) as AttemptResult<ToolResult>[];
    for (const [index, { step, tool, input, context }] of toolRequests(invocation).entries()) {
      const reply = replies[index];
      if (reply === undefined || !("result" in reply)) continue;
      const { output, artifacts } = reply.result;
      this.entries.set(step, { step, hash: hashInputs(toolInputs(tool, input, context)), output, artifacts });
    }
    const noted =
      invocation.op === writeJournal.name
        ? (result as Noted[])
        : invocation.op === readJournal.name
          ? (result as Lookup[]).flatMap(({ entry }) => entry ?? [])
          : [];
    for (const note of noted) {
      if ("undone" in note) this.undone.add(note.undone);
      else if ("turn" in note) this.turns.set(note.turn, { turn: note.turn, keySeed: note.keySeed });
      else {
        this.seen.add(note.step);
        this.entries.set(note.step, note);
      }
    }
  }
}

function toolRequests(invocation: Partial<Invocation>): ToolRequest[] {
  if (invocation.op === runTool.name) return [invocation.request as ToolRequest];
  return invocation.op === runToolBatch.name ? (invocation.request as ToolRequest[]) : [];
}
