import { setTimeout as sleep } from "node:timers/promises";
import type { Storage } from "../../../storage/storage.js";
import { keepAlive } from "../../programs/child-process.js";
import type { AcpClient } from "./acp-client.js";
import type { Permission } from "./permission.js";
import { scratchKey } from "./turn-usage.js";

const POLL_MS = 1_000;

/** An agent's process takes hundreds of megabytes, and a fan-out may open a gate for every item. */
const MAX_WAITING = 16;

export interface WaitingAgent {
  agent: AcpClient;
  permission: Permission;
}

interface Entry extends WaitingAgent {
  storage: Storage;
  /** When to kill the process. It is infinite for an agent that cannot load a session, whose work would be lost. */
  until: number;
  timer: NodeJS.Timeout;
}

const markerKey = (turn: string): string => scratchKey("agent-holds", turn);

/**
 * The agent processes on this worker that wait for the answer to a permission request. Each has a marker in storage,
 * which tells other workers that it exists. This worker polls the marker, so another can have the process killed by
 * deleting it. A waiting process does not keep the worker from exiting.
 */
export class WaitingAgents {
  private readonly byTurn = new Map<string, Entry>();

  constructor(closed?: AbortSignal) {
    closed?.addEventListener("abort", () => {
      for (const turn of [...this.byTurn.keys()]) void this.drop(turn);
    });
  }

  async keep(storage: Storage, turn: string, waiting: WaitingAgent, holdMs: number): Promise<void> {
    await storage.put(markerKey(turn), Buffer.from(waiting.permission.id));
    const until = waiting.agent.capabilities.loadSession ? Date.now() + holdMs : Number.POSITIVE_INFINITY;
    const timer = setTimeout(() => void this.check(turn, entry), Math.min(POLL_MS, holdMs)).unref();
    const entry: Entry = { ...waiting, storage, until, timer };
    this.byTurn.set(turn, entry);
    keepAlive(waiting.agent.process.child, false);
    const reloadable = [...this.byTurn].filter(([, { until }]) => Number.isFinite(until));
    for (const [oldest] of reloadable.slice(0, -MAX_WAITING)) void this.drop(oldest);
  }

  /** Removes and returns the process that waits for the answer to this request. Kills one that waits for another. */
  async take(turn: string, askId: string | undefined): Promise<WaitingAgent | undefined> {
    const entry = this.byTurn.get(turn);
    if (entry === undefined || entry.permission.id !== askId || !entry.agent.isAlive)
      return void (await this.drop(turn));
    this.forget(turn, entry);
    keepAlive(entry.agent.process.child, true);
    await this.deleteMarker(turn, entry);
    return entry;
  }

  /** Whether another worker has a waiting process for this turn, or had one when it died. */
  async isElsewhere(storage: Storage, turn: string): Promise<boolean> {
    return (await storage.get(markerKey(turn))) !== undefined;
  }

  /** Has the turn's process killed, on whichever worker it is, so that two processes never work on one session. */
  async release(storage: Storage, turn: string): Promise<void> {
    await this.drop(turn);
    if (!(await this.isElsewhere(storage, turn))) return;
    await storage.delete(markerKey(turn));
    await sleep(POLL_MS * 1.5);
  }

  private async check(turn: string, entry: Entry): Promise<void> {
    // While storage is unreachable the process is kept, since no other worker can have deleted its marker either.
    const wanted =
      Date.now() < entry.until && entry.agent.isAlive && (await this.hasMarker(turn, entry).catch(() => true));
    if (this.byTurn.get(turn) !== entry) return;
    if (wanted) entry.timer.refresh();
    else await this.drop(turn);
  }

  private async hasMarker(turn: string, { storage, permission }: Entry): Promise<boolean> {
    return Buffer.from((await storage.get(markerKey(turn))) ?? []).toString() === permission.id;
  }

  /** Kills the process without answering its request, so that the agent's session records no decision. */
  private async drop(turn: string): Promise<void> {
    const entry = this.byTurn.get(turn);
    if (entry === undefined) return;
    this.forget(turn, entry);
    await Promise.all([entry.agent.process.stop("at once"), this.deleteMarker(turn, entry)]);
  }

  private forget(turn: string, { timer }: Entry): void {
    this.byTurn.delete(turn);
    clearTimeout(timer);
  }

  private async deleteMarker(turn: string, entry: Entry): Promise<void> {
    try {
      if (await this.hasMarker(turn, entry)) await entry.storage.delete(markerKey(turn));
    } catch {
      // A marker that is left behind only delays the next attempt for a moment.
    }
  }
}
