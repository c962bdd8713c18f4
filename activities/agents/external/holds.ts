import { setTimeout as sleep } from "node:timers/promises";
import type { Storage } from "../../../storage/storage.js";
import type { LiveAgent } from "./live-agent.js";
import type { Permission } from "./permission.js";
import { scratchKey } from "./turn-usage.js";

const POLL_MS = 1_000;

/** An agent's process takes hundreds of megabytes, and a fan-out may open a gate for every item. */
const MOST_HELD = 16;

export interface Held {
  agent: LiveAgent;
  permission: Permission;
}

interface Hold extends Held {
  storage: Storage;
  /** Infinite for an agent that cannot load a session: its process is all there is. */
  until: number;
  timer: NodeJS.Timeout;
}

const markKey = (turn: string): string => scratchKey("agent-holds", turn);

/**
 * The processes that wait at gates in this worker. Each has a mark in storage, by which other workers know that it
 * exists, and which they delete to have it killed.
 */
export class Holds {
  private readonly byTurn = new Map<string, Hold>();

  constructor(closed?: AbortSignal) {
    closed?.addEventListener("abort", () => {
      for (const turn of [...this.byTurn.keys()]) void this.drop(turn);
    });
  }

  async keep(storage: Storage, turn: string, held: Held, holdMs: number): Promise<void> {
    await storage.put(markKey(turn), Buffer.from(held.permission.id));
    const until = held.agent.abilities.loadSession ? Date.now() + holdMs : Number.POSITIVE_INFINITY;
    const timer = setTimeout(() => void this.check(turn, hold), Math.min(POLL_MS, holdMs)).unref();
    const hold: Hold = { ...held, storage, until, timer };
    this.byTurn.set(turn, hold);
    held.agent.process.keepAlive(false);
    const reloadable = [...this.byTurn].filter(([, { until }]) => Number.isFinite(until));
    for (const [oldest] of reloadable.slice(0, -MOST_HELD)) void this.drop(oldest);
  }

  /** Hands over the process that waits for an answer to this very request, if it is here. It does so only once. */
  async take(turn: string, askId: string | undefined): Promise<Held | undefined> {
    const hold = this.byTurn.get(turn);
    if (hold === undefined || hold.permission.id !== askId || !hold.agent.isAlive) return void (await this.drop(turn));
    this.forget(turn, hold);
    hold.agent.process.keepAlive(true);
    await this.unmark(turn, hold);
    return hold;
  }

  /** Or was, until that worker died. */
  async isElsewhere(storage: Storage, turn: string): Promise<boolean> {
    return (await storage.get(markKey(turn))) !== undefined;
  }

  /** Has the turn's process killed, wherever it is, so that two never work on one session. */
  async release(storage: Storage, turn: string): Promise<void> {
    await this.drop(turn);
    if (!(await this.isElsewhere(storage, turn))) return;
    await storage.delete(markKey(turn));
    await sleep(POLL_MS * 1.5);
  }

  private async check(turn: string, hold: Hold): Promise<void> {
    // While storage is unreachable, nobody else can have asked for the turn either.
    const wanted = Date.now() < hold.until && hold.agent.isAlive && (await this.isMarked(turn, hold).catch(() => true));
    if (this.byTurn.get(turn) !== hold) return;
    if (wanted) hold.timer.refresh();
    else await this.drop(turn);
  }

  private async isMarked(turn: string, { storage, permission }: Hold): Promise<boolean> {
    return Buffer.from((await storage.get(markKey(turn))) ?? []).toString() === permission.id;
  }

  /** The request gets no answer, so the agent's own record never says that it was allowed, or rejected. */
  private async drop(turn: string): Promise<void> {
    const hold = this.byTurn.get(turn);
    if (hold === undefined) return;
    this.forget(turn, hold);
    await Promise.all([hold.agent.process.stop("at once"), this.unmark(turn, hold)]);
  }

  private forget(turn: string, { timer }: Hold): void {
    this.byTurn.delete(turn);
    clearTimeout(timer);
  }

  private async unmark(turn: string, hold: Hold): Promise<void> {
    try {
      if (await this.isMarked(turn, hold)) await hold.storage.delete(markKey(turn));
    } catch {
      // A mark that stays costs the next attempt a moment, and no more.
    }
  }
}
