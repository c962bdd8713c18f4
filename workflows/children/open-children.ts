import type { Ref } from "../../contracts/envelope.js";
import { limits } from "../../contracts/limits.js";
import type { CancellationToken } from "../cancellation.js";
import type { RunContext } from "../context.js";
import { BoundedList } from "../execution/bounded-list.js";
import type { Execution } from "../execution/execution.js";
import type { ChildProgress, ChildResult, ParentMessage } from "./protocol.js";

/** A child that has not closed, as its parent knows it. */
export interface LiveChild {
  progress: ChildProgress;
  cancellation: CancellationToken;
  result?: ChildResult;
  /** Of a child that works for a branch of a race. */
  takeTurn?: RunContext["takeTurn"];
  onWait?: RunContext["onWait"];
  onMessage?(message: ParentMessage): void;
}

/** A workflow's children that have not closed, with what each has last reported. */
export class OpenChildren {
  /** For the envelope: every run that this workflow has started, closed ones too. */
  readonly refs = new BoundedList<Ref>(limits.refs);
  private readonly byId = new Map<string, LiveChild>();

  constructor(private readonly execution: Execution) {}

  get size(): number {
    return this.byId.size;
  }

  add(id: string, label: string, cancellation: CancellationToken, onMessage: LiveChild["onMessage"]): LiveChild {
    const child: LiveChild = { progress: {}, cancellation, onMessage };
    this.byId.set(id, child);
    const startsAgain = this.execution.follower?.upgrade && this.refs.some((ref) => ref.id === id);
    if (!startsAgain) this.refs.push({ type: "run", id, label });
    this.execution.notify("workChanged");
    return child;
  }

  remove(id: string): void {
    this.byId.delete(id);
    this.execution.notify("workChanged");
  }

  get(id: string): LiveChild | undefined {
    return this.byId.get(id);
  }

  ids(): string[] {
    return [...this.byId.keys()];
  }

  uncancelledIds(): string[] {
    return [...this.byId].flatMap(([id, { cancellation }]) => (cancellation.cancelled ? [] : [id]));
  }

  progress(): ChildProgress[] {
    return Array.from(this.byId.values(), ({ progress }) => progress);
  }

  some(state: "parked" | "working"): boolean {
    return this.byId.size > 0 && this.progress().some(({ parked }) => (parked ? "parked" : "working") === state);
  }

  /** Sends free slots to a shard, which counts as working from now until it reports otherwise. */
  sendSlots(id: string, slots: number): void {
    const child = this.byId.get(id);
    if (child !== undefined) child.progress = { ...child.progress, parked: false };
    this.execution.outbox.post(id, { type: "slots", slots });
  }

  receive(message: ParentMessage): void {
    const child = this.byId.get(message.from);
    if (child === undefined) return;
    if (message.type === "result") child.result = message.result;
    if (message.type === "progress") {
      child.progress = message.progress;
      if (message.progress.parked) child.onWait?.();
      this.execution.notify("totalsChanged");
      this.execution.notify("workChanged");
    }
    child.onMessage?.(message);
  }
}
