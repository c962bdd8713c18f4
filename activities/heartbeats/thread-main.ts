// The entry of the heartbeat thread, which `heartbeat-thread.ts` explains.
import { writeSync } from "node:fs";
import { Session } from "node:inspector";
import { parentPort, workerData } from "node:worker_threads";
import { messageOf } from "../../contracts/errors.js";
import {
  BEATS,
  type Entry,
  IS_RUNNING,
  type Running,
  type ServerOptions,
  type ThreadData,
  uptimeMs,
} from "./protocol.js";
import { SharedSlots } from "./shared-slots.js";
import { ThreadClient } from "./thread-client.js";

const TICK_MS = 200;

/** A longer tick means that this thread was stopped too, as in a paused process, which is no call's fault. */
const LONGEST_TICK_MS = 600;

const BLOCKED_AFTER_MS = 1_000;
const SIBLINGS_INTERVAL_MS = 3_000;
const EXIT_AFTER_MS = 30_000;

/** Code that belongs to no call has no timeout. Past this, the calls in flight are left to be lost, and run elsewhere. */
const LONGEST_UNOWNED_MS = 60_000;

const { namespace, lines, enforcesTimeouts, ...memory } = workerData as ThreadData;
const pulse = new Int32Array(memory.pulse);
const running = new SharedSlots<Running>(memory.running);
const entries = new SharedSlots<Entry>(memory.entries);

let client: ThreadClient | undefined;
parentPort?.on("message", (options: ServerOptions) => {
  client?.close();
  client = new ThreadClient(options, namespace);
});

/** `process.stderr` would go through the main thread. */
function log(level: "warn" | "error", message: string): void {
  const text = lines.json ? JSON.stringify(message).slice(1, -1) : message;
  const line = lines[level].replace(/"time":"[^"]*"/, `"time":"${new Date().toISOString()}"`).replace("%s", () => text);
  try {
    writeSync(2, line);
  } catch {
    // Nobody is reading.
  }
}

function exit({ name, timeoutMs }: Running): void {
  log(
    "error",
    `The worker exits: ${name} has blocked the event loop for ${EXIT_AFTER_MS / 1_000} s past its timeout of ` +
      `${timeoutMs} ms. Make it yield, or move its work to a thread or a process.`,
  );
  // In a thread, `process.exit` would end only the thread.
  process.kill(process.pid, "SIGKILL");
  // The first process of a container cannot kill itself. The inspector can interrupt JavaScript, though not native code.
  const session = new Session();
  session.connectToMainThread();
  session.post("Runtime.evaluate", { expression: "process.reallyExit(137)" });
}

/** One time for which the main thread's pulse stands still. */
class Block {
  private lastedMs = 0;
  private overdueMs = 0;
  private unownedMs = 0;
  private warned = false;
  /** By an entry's key, the `lastedMs` at which it is next due. */
  private readonly dueAt = new Map<number, number>();
  private readonly failed = new Set<number>();
  private siblingsDueAt = SIBLINGS_INTERVAL_MS;

  constructor(readonly pulse: number) {}

  extend(ms: number): void {
    this.lastedMs += ms;
    if (this.lastedMs < BLOCKED_AFTER_MS || this.overdueMs > EXIT_AFTER_MS) return;
    const [call] = Atomics.load(pulse, IS_RUNNING) ? running.read().values() : [];
    const overdue = enforcesTimeouts && call !== undefined && uptimeMs() > call.deadline ? call : undefined;
    if (call === undefined) this.countUnowned(ms);
    if (overdue !== undefined) this.overdueMs += ms;
    if (overdue !== undefined && this.overdueMs > EXIT_AFTER_MS) exit(overdue);
    else if (this.unownedMs < LONGEST_UNOWNED_MS && client !== undefined) this.standIn(client, call, overdue);
  }

  private countUnowned(ms: number): void {
    if (this.unownedMs < LONGEST_UNOWNED_MS && this.unownedMs + ms >= LONGEST_UNOWNED_MS)
      log(
        "error",
        "Code that belongs to no call has blocked the event loop for a minute. The calls in flight are given up.",
      );
    this.unownedMs += ms;
  }

  private standIn(client: ThreadClient, call: Running | undefined, overdue: Running | undefined): void {
    if (call !== undefined && this.lastedMs >= this.siblingsDueAt) {
      this.siblingsDueAt = this.lastedMs + SIBLINGS_INTERVAL_MS;
      this.send(client.keepSiblingsAlive(call), () => {});
    }
    for (const [key, entry] of entries.read()) {
      client.prepare();
      if (overdue !== undefined && "id" in entry && entry.id === overdue.attempt) {
        if (this.failed.has(key)) continue;
        this.failed.add(key);
        const message =
          `${overdue.name} blocked its worker's event loop, and did not finish within ${overdue.timeoutMs} ms. ` +
          "Raise timeoutMs if it needs longer.";
        this.send(client.fail(entry, message), () => this.failed.delete(key));
      } else if (this.lastedMs >= (this.dueAt.get(key) ?? entry.intervalMs)) {
        this.dueAt.set(key, Number.POSITIVE_INFINITY);
        const next = (): void => void this.dueAt.set(key, this.lastedMs + entry.intervalMs);
        this.send(
          client.keepAlive(entry).then((isLive) => isLive && next()),
          next,
        );
      }
    }
  }

  private send(request: Promise<unknown>, onFailure: () => void): void {
    request.catch((error) => {
      onFailure();
      if (!this.warned)
        log("warn", `The event loop is blocked, and its heartbeats cannot be sent: ${messageOf(error)}`);
      this.warned = true;
    });
  }
}

let block = new Block(Atomics.load(pulse, BEATS));
let tickedAt = uptimeMs();
setInterval(() => {
  const [now, beats] = [uptimeMs(), Atomics.load(pulse, BEATS)];
  if (beats === block.pulse) block.extend(Math.min(now - tickedAt, LONGEST_TICK_MS));
  else block = new Block(beats);
  tickedAt = now;
}, TICK_MS);
