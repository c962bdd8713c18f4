import { setTimeout as sleep } from "node:timers/promises";
import type { Logger, Worker as TemporalWorker } from "@temporalio/worker";
import { untilAborted } from "../../activities/deadline.js";
import { messageOf } from "../../contracts/errors.js";
import { LEASE_MS } from "../../contracts/limiter.js";
import { listChoices } from "../../contracts/text.js";
import type { DeployRecord } from "../../storage/version-metadata.js";
import type { Deployment } from "./deployment.js";
import { type KnownVersion, OWN_QUEUE_REMEDY, sharedQueueWarning } from "./projects.js";

/** How often the current version is read. That is cheap, whereas a scan of open runs is a visibility query. */
const TICK_MS = 2_000;
const MAX_SCAN_INTERVAL_MS = 30_000;

/** A new run appears in a scan only after a moment, so a version is kept this long after it was last needed. */
const LINGER_MS = 5_000;

export interface OtherVersionsOptions {
  deployment: Deployment;
  store: { getRecord(version: string): Promise<KnownVersion | undefined>; getBundle(version: string): Promise<string> };
  own: DeployRecord;
  /** The tools that this process's drivers implement. */
  tools: readonly string[];
  current: string;
  /** True for a development worker, whose task queue may also hold the versions of unrelated files. */
  promote: boolean;
  logger: Logger;
  createWorker(bundle: string): Promise<TemporalWorker>;
}

interface Served {
  worker: TemporalWorker;
  done: Promise<void>;
  neededAt: number;
}

/**
 * Serves the versions other than the process's own. A run is pinned to the bundle that started it, and a Temporal
 * worker serves one bundle. So this polls for the versions that are current or have open runs, loads their bundles from
 * storage, and runs a Temporal worker for each until it is no longer needed.
 */
export class OtherVersions {
  readonly #served = new Map<string, Served>();
  /** The versions of other projects that this leaves to their own workers. */
  readonly #foreign = new Set<string>();
  readonly #warnings = new Set<string>();

  constructor(private readonly options: OtherVersionsOptions) {}

  /** Warns if the version that this worker found to be current, as it started, is another project's. */
  async checkProjectOf(version: string): Promise<void> {
    const { store, deployment } = this.options;
    const record = await store.getRecord(version);
    const warning = record
      ? sharedQueueWarning(record, this.options)
      : `Version ${version} of the task queue "${deployment.taskQueue}" was deployed with other storage, perhaps by ` +
        `another project. ${OWN_QUEUE_REMEDY}`;
    if (warning !== undefined) this.#warnOnce(warning);
  }

  /** Resolves once `signal` has aborted and every worker has stopped. It never rejects. */
  async serve(signal: AbortSignal): Promise<void> {
    const { deployment } = this.options;
    let { current } = this.options;
    let scanIntervalMs = TICK_MS;
    let nextScanAt = 0;
    let currentSince = Date.now();
    signal.addEventListener("abort", () => this.#stopAll());
    while (!signal.aborted) {
      try {
        // A call to a server that is down is retried for a long time, which a shutdown must not wait for.
        const routed = (await untilAborted(this.#findCurrent(nextScanAt === 0), signal)) ?? current;
        if (routed !== current) [current, currentSince, scanIntervalMs, nextScanAt] = [routed, Date.now(), TICK_MS, 0];
        if (Date.now() >= nextScanAt) {
          await this.#start(current, signal);
          const inUse = await untilAborted(deployment.versionsInUse(), signal);
          for (const version of inUse) await this.#start(version, signal);
          this.#retireAllBut([current, ...inUse]);
          nextScanAt = Date.now() + scanIntervalMs;
          scanIntervalMs = Math.min(scanIntervalMs * 2, MAX_SCAN_INTERVAL_MS);
          if (Date.now() - currentSince > 2 * LEASE_MS) await untilAborted(this.#freeLimiters(current, inUse), signal);
        }
      } catch (error) {
        if (!signal.aborted) this.#warnOnce(`Cannot find out which versions open runs need: ${messageOf(error)}`);
      }
      await sleep(TICK_MS, undefined, { signal }).catch(() => undefined);
    }
    this.#stopAll();
    await Promise.all([...this.#served.values()].map(({ done }) => done));
  }

  /**
   * The task queue reports a version only once a worker has polled for it. If that worker died first, only the
   * deployment knows the current version. That is not asked at the start, when this process itself has yet to poll.
   */
  async #findCurrent(starting: boolean): Promise<string | undefined> {
    const { deployment } = this.options;
    return (await deployment.current()) ?? (starting ? undefined : (await deployment.describe()).current);
  }

  async #start(version: string, signal: AbortSignal): Promise<void> {
    const { store, own, logger, createWorker } = this.options;
    if (version === own.version || this.#served.has(version) || signal.aborted) return;
    try {
      const record = await store.getRecord(version);
      if (record !== undefined && this.#isForAnotherWorker(record)) return;
      const worker = await createWorker(await store.getBundle(version));
      const done = worker
        .run()
        .catch((error) => logger.error(`The worker of version ${version} failed: ${messageOf(error)}`))
        .finally(() => this.#served.delete(version));
      this.#served.set(version, { worker, done, neededAt: Date.now() });
      logger.info(`Serving version ${version}`);
    } catch (error) {
      this.#warnOnce(`Runs on version ${version} wait for another worker: ${messageOf(error)}`);
    }
  }

  /**
   * Whether to leave a version to another worker because this one lacks some of its tools. An older version of this
   * project is served even so, so that its runs fail with an error that names the tool.
   */
  #isForAnotherWorker(record: KnownVersion): boolean {
    const { version, deployedAt, workflows, tools, drivers = [] } = record;
    const { own, promote } = this.options;
    const lacking = tools.filter((id) => !this.options.tools.includes(id));
    if (record.project !== own.project) {
      const warning = sharedQueueWarning(record, this.options);
      if (warning !== undefined) this.#warnOnce(warning);
      const isLeft = !record.isStoredHere || lacking.length > 0 || drivers.some((id) => !own.drivers?.includes(id));
      if (isLeft) this.#foreign.add(version);
      return isLeft;
    }
    if (lacking.length === 0) return false;
    // The version belongs to another file, and its runs continue when that file is next run.
    if (promote && !workflows.some((id) => own.workflows.includes(id))) return true;
    // Only a newer version, as in a rolling deploy, is left to the workers that have its drivers.
    if (deployedAt <= own.deployedAt) return false;
    this.#warnOnce(
      `Runs on version ${version} wait for a newer worker: this has no driver for ${listChoices(lacking)}.`,
    );
    return true;
  }

  /**
   * A limiter starts on the current version, even if that is another project's. While it has a worker, it follows a change of
   * version within one lease. One that has not done so has lost its worker, and this project's calls would wait on it for ever.
   */
  async #freeLimiters(current: string, inUse: string[]): Promise<void> {
    for (const version of inUse) {
      if (version !== current && this.#foreign.has(version)) await this.options.deployment.terminateLimiters(version);
    }
  }

  #retireAllBut(needed: string[]): void {
    for (const [version, served] of this.#served) {
      if (needed.includes(version)) served.neededAt = Date.now();
      else if (Date.now() - served.neededAt > LINGER_MS && stop(served.worker)) {
        this.options.logger.info(`Version ${version} has drained`);
      }
    }
  }

  #stopAll(): void {
    for (const { worker } of this.#served.values()) stop(worker);
  }

  #warnOnce(message: string): void {
    if (!this.#warnings.has(message)) this.options.logger.warn(message);
    this.#warnings.add(message);
  }
}

/** Stops a worker if it is running. Temporal's `shutdown` throws if a signal has stopped it already. */
export function stop(worker: TemporalWorker): boolean {
  const wasRunning = worker.getState() === "RUNNING";
  if (wasRunning) worker.shutdown();
  return wasRunning;
}
