// Keeps the server's view of one attempt true, from when its activity starts until its outcome is recorded.
//
// Until the work begins, as while a call waits for a permit, heartbeats say `waiting`. If the worker dies then, the
// workflow finds that in the timeout, and knows that nothing was done. So the work of an attempt that has said so may
// begin only once the server has acknowledged a later heartbeat: a confirmation. A call that mutates always confirms,
// and so does any call that has come late or sat out a block. The server refuses the heartbeat of an attempt that it has given
// up, which keeps a worker that was paused or cut off from beginning what has since been done elsewhere.
//
// Other heartbeats, and the outcome, go through Temporal's core as usual. But the core has its own clock: when it has
// seen no heartbeat for the timeout, it cancels the attempt and drops its outcome, although the server may have had
// heartbeats from here or from the heartbeat thread. Such an attempt is detached: it goes on by its task token alone.
import { setTimeout as sleep } from "node:timers/promises";
import { CancelledFailure, CompleteAsyncError, type Context } from "@temporalio/activity";
import { ActivityNotFoundError } from "@temporalio/client";
import { ExternalStorageError, type Payload } from "@temporalio/common";
import { messageOf } from "../../contracts/errors.js";
import { type HeartbeatDetails, heartbeatIntervalMs, heartbeatTimeoutMs } from "../../contracts/heartbeats.js";
import { startTimes } from "../../internals/temporal-start-times.js";
import { requeued } from "../limits/worker-limits.js";
import { AttemptClient, type Outcome, type Standing } from "./attempt-client.js";
import { mayBeStale } from "./event-loop.js";
import type { HeartbeatThread } from "./heartbeat-thread.js";
import { uptimeMs } from "./protocol.js";
import { newKey } from "./shared-slots.js";

/** A confirmation is good for this long after it was asked for, which is half of the shortest heartbeat timeout. */
const CONFIRMED_FOR_MS = 5_000;

const FIRST_WAITING_MS = 1_000;
const RETRY_MS = 1_000;

/** How long the SDK is given to encode an outcome and pass it to the core. A block in that time would lose it. */
const HAND_OVER_MS = 1_000;

export interface AttemptSettings {
  thread: HeartbeatThread;
  intervalMs: number;
  /** Whether the worker is shutting down, and the time that it leaves calls to end has passed. */
  isPastGrace(): boolean;
}

const base64 = (bytes?: Uint8Array | null): string => Buffer.from(bytes ?? []).toString("base64");

export class Attempt {
  readonly id = newKey();
  /** Some of its work has begun. */
  begun = false;
  /** It was about to begin, and found that it must not. */
  refused = false;
  cancelRequested = false;

  private readonly controller = new AbortController();
  private readonly client: AttemptClient;
  private readonly timeoutMs: number;
  private readonly intervalMs: number;
  private readonly ticks?: NodeJS.Timeout;
  private release?: () => void;

  /** What heartbeats say. It is `waiting` until the work begins, or a confirmation is asked for. */
  private details: HeartbeatDetails = { waiting: true };
  private saidWaiting = false;
  /** A heartbeat that said `waiting` got no answer. It could yet arrive, after a confirmation. */
  private waitingUnanswered = false;
  private sending?: Promise<void>;
  private failingSince?: number;
  private confirming?: Promise<number>;
  private coreHeardAt = uptimeMs();

  /** With `mustConfirm`, the workflow takes it that no work has begun if no heartbeat says otherwise. */
  constructor(
    private readonly context: Context,
    private readonly settings: AttemptSettings,
    private readonly mustConfirm: boolean,
  ) {
    const { info, cancellationSignal } = context;
    this.client = new AttemptClient(context);
    this.timeoutMs = info.heartbeatTimeoutMs || heartbeatTimeoutMs();
    this.intervalMs = heartbeatIntervalMs(settings.intervalMs, this.timeoutMs);
    if (cancellationSignal.aborted) this.onCoreCancel();
    else cancellationSignal.addEventListener("abort", () => this.onCoreCancel());
    if (info.isLocal) return;
    this.ticks = setInterval(() => this.tick(), this.intervalMs);
    // However long the interval, the server soon learns that a call only waits.
    if (this.intervalMs > FIRST_WAITING_MS)
      setTimeout(() => this.details.waiting && this.tick(), FIRST_WAITING_MS).unref();
    // An empty heartbeat could arrive after the confirmation, and erase it. It is safe for this attempt to time out.
    if (!mustConfirm) this.keepAlive();
  }

  /** Aborts when the step is cancelled, or the attempt is given up. */
  get signal(): AbortSignal {
    return this.controller.signal;
  }

  /** Runs `work`, after a confirmation if it needs one. Each call of a batch begins by itself. */
  begin<T>(work: () => Promise<T>, mutates = false): Promise<T> {
    const isFirstToTell = !this.begun && (this.mustConfirm || this.saidWaiting);
    if (mutates || isFirstToTell || (!this.begun && this.mayHaveExpired)) return this.beginConfirmed(work);
    this.details = {};
    this.begun = true;
    return work();
  }

  /** Tells the next attempt that this one did no work. Call it before `end`, with the failure that requeues it. */
  async handBack(): Promise<void> {
    const { info } = this.context;
    if (info.isLocal) return;
    this.details = { handedBack: info.attempt };
    await this.sending;
    if (this.isDetached) await this.send();
    else this.context.heartbeat(this.details);
  }

  /** Has the outcome recorded. The activity's function returns what this returns, or throws what it throws. */
  async end(outcome: Outcome): Promise<unknown> {
    // A call can end before it begins, as on bad input.
    if (this.details.waiting) this.details = {};
    if (this.isDetached) {
      await this.complete(outcome);
      clearInterval(this.ticks);
      throw new CompleteAsyncError();
    }
    clearInterval(this.ticks);
    if (this.ticks !== undefined) {
      const endedAt = uptimeMs();
      // After a block there is no telling whether the core got the outcome. The server takes only the first.
      const check = (): unknown =>
        uptimeMs() - endedAt > CONFIRMED_FOR_MS && this.isDetached ? this.complete(outcome) : this.release?.();
      setTimeout(check, HAND_OVER_MS).unref();
    }
    if ("result" in outcome) return outcome.result;
    throw outcome.failure;
  }

  /** A clock that is ahead of the server's only costs confirmations that were not needed. */
  private get mayHaveExpired(): boolean {
    const { isLocal, taskToken } = this.context.info;
    const startedAt = isLocal ? undefined : startTimes.get(taskToken);
    return mayBeStale(isLocal) || (startedAt !== undefined && Date.now() - startedAt > CONFIRMED_FOR_MS);
  }

  /** The core gives up a few seconds later than this. Once it is true, the core hears no more, so it stays true. */
  private get isDetached(): boolean {
    return !this.context.info.isLocal && uptimeMs() - this.coreHeardAt > this.timeoutMs;
  }

  private onCoreCancel(): void {
    const { cancellationDetails, cancellationSignal } = this.context;
    if (cancellationDetails?.timedOut && this.isDetached) return;
    this.cancelRequested ||= cancellationDetails?.cancelRequested === true;
    this.controller.abort(cancellationSignal.reason);
  }

  private heard(standing: Standing): void {
    if (standing === "live") return;
    this.cancelRequested ||= standing === "cancelled";
    this.controller.abort(new CancelledFailure(standing === "cancelled" ? "CANCELLED" : "NOT_FOUND"));
  }

  private keepAlive(payloads?: Payload[]): void {
    const details = payloads?.map(({ metadata, data }) => ({
      metadata: Object.fromEntries(Object.entries(metadata ?? {}).map(([name, value]) => [name, base64(value)])),
      data: base64(data),
    }));
    const { id, intervalMs } = this;
    this.release?.();
    this.release = this.settings.thread.keepAlive({
      id,
      intervalMs,
      taskToken: this.context.info.base64TaskToken,
      details,
    });
  }

  private tick(): void {
    if (this.isDetached && this.settings.isPastGrace()) this.controller.abort(new CancelledFailure("WORKER_SHUTDOWN"));
    if (this.isDetached || this.details.waiting) {
      this.sending ??= this.send().finally(() => {
        this.sending = undefined;
      });
    } else {
      this.coreHeardAt = uptimeMs();
      this.context.heartbeat(this.details);
    }
  }

  /** Sends a heartbeat by token. If none gets through for as long as the timeout, the attempt is given up. */
  private async send(): Promise<void> {
    const { details } = this;
    const sentAt = uptimeMs();
    this.saidWaiting ||= details.waiting === true;
    try {
      this.heard(await this.client.heartbeat(await this.client.encode(details), CONFIRMED_FOR_MS));
      this.failingSince = undefined;
    } catch {
      this.waitingUnanswered ||= details.waiting === true;
      // Only a second failure counts, since the first may have been learnt of after a block.
      if (this.failingSince !== undefined && sentAt - this.failingSince > this.timeoutMs) this.heard("ended");
      this.failingSince ??= sentAt;
    }
  }

  private async beginConfirmed<T>(work: () => Promise<T>): Promise<T> {
    try {
      // The server knows nothing of a local activity, so it cannot confirm one.
      if (this.context.info.isLocal) throw requeued();
      // The wall clock is the one that goes on while the machine sleeps.
      for (let askedAt = 0; Math.abs(Date.now() - askedAt) > CONFIRMED_FOR_MS; this.signal.throwIfAborted()) {
        this.confirming ??= this.confirm().finally(() => {
          this.confirming = undefined;
        });
        askedAt = await this.confirming;
      }
    } catch (error) {
      this.refused = true;
      throw error;
    }
    // Nothing may be awaited between the check of the time and the work.
    this.begun = true;
    return work();
  }

  /** Returns when it asked the server, or 0 if it got no answer. An answer that the attempt is not live aborts it. */
  private async confirm(): Promise<number> {
    this.signal.throwIfAborted();
    const payloads = await this.client.encode({});
    while (this.sending !== undefined && this.details.waiting) await this.sending;
    if (this.waitingUnanswered) throw requeued();
    this.details = {};
    this.keepAlive(payloads);
    const askedAt = Date.now();
    try {
      this.heard(await this.client.heartbeat(payloads, CONFIRMED_FOR_MS));
      return askedAt;
    } catch (error) {
      this.context.log.warn(`A call waits until the server confirms that it may begin: ${messageOf(error)}`);
      return sleep(RETRY_MS, 0, { signal: this.signal });
    }
  }

  /** Records the outcome by token, and waits out an outage of storage. After any other failure, the attempt is lost. */
  private async complete(outcome: Outcome): Promise<void> {
    for (let again = true; again; ) {
      again = await this.client.complete(outcome).then(
        () => false,
        (error: Error) => {
          if (error instanceof ActivityNotFoundError) return false;
          this.context.log.warn(`The outcome of a call cannot be recorded: ${messageOf(error.cause ?? error)}`);
          return error.cause instanceof ExternalStorageError && !this.signal.aborted && sleep(RETRY_MS, true);
        },
      );
    }
    this.release?.();
  }
}
