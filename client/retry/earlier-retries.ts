// A retry that is asked for twice must not do its work twice, so each one first finds those that came before it.
//
// Retries take numbered ids: `d1-retry`, `d1-retry-2`, and so on. The server gives an id to one caller alone, and can
// be asked about an id with no delay. Two callers who have seen the same retries therefore choose the same id, and the
// one who loses it looks again. A retry with an id of its caller's choice is found in Temporal's index, by its memo.
import { isRecord } from "../../contracts/json.js";
import type { RunOptions } from "../../contracts/run-options.js";
import { clip } from "../../contracts/text.js";
import { internalWire } from "../../contracts/wire.js";
import type { ClientContext } from "../context.js";
import type { DescribedRun } from "../describe-run.js";
import { findRoots } from "../find-roots.js";
import { ignoreNotFound } from "../grpc-errors.js";
import { inGroups } from "../in-groups.js";
import { argumentsOf } from "./read-arguments.js";

/** What a retry was asked to do. It is kept in the retry's memo, which no bundle reads. */
export interface RetryRequest {
  /** The id of the run that it goes on from. */
  of: string;
  from?: string;
  failedItems?: boolean;
  maxTotalCostUsd?: number;
  /** The hash of its input, if that was given to it or to a retry that it goes on from. */
  input?: string;
}

/** Returns the hash of the input that a retry was given in place of its first run's. */
export const replacedInputOf = ({ memo }: DescribedRun): string | undefined =>
  (memo?.[internalWire.retryMemo] as RetryRequest | undefined)?.input;

export interface EarlierRetry {
  run: DescribedRun;
  request: RetryRequest;
}

/** Version 0.1.0 gave a retry a random suffix where later ones give a number. */
const RETRY_SUFFIX = /-retry(?:-([1-9]\d{0,8})|-[0-9a-f]{10})?$/;

const firstRetryId = (runId: string): string => `${clip(runId.replace(RETRY_SUFFIX, ""), 200)}-retry`;

/** The retries of one run, and theirs in turn, as they were when they were first read. */
export class EarlierRetries {
  private readonly described = new Map<string, DescribedRun | undefined>();

  constructor(
    private readonly context: ClientContext,
    private readonly retried: DescribedRun,
  ) {}

  /**
   * Returns them, each after the run that it goes on from. Version 0.1.0 wrote no memo, so a retry that it gave a
   * chosen id looks like any other run. `unmarked` finds those too, by reading every later run of the workflow.
   * Short of that, `numberedOnly` leaves the index unread.
   */
  async find({ unmarked, numberedOnly }: Record<"unmarked" | "numberedOnly", boolean>): Promise<EarlierRetry[]> {
    const requests = new Map<string, EarlierRetry | undefined>();
    const found: EarlierRetry[] = [];
    const runs = [this.retried];
    if (unmarked || !numberedOnly) await this.describeIndexed(unmarked);
    for (const earlier of runs) {
      await this.freeIdAfter(earlier);
      const unread = [...this.described.values()].filter((run) => run && !requests.has(run.workflowId));
      await inGroups(unread as DescribedRun[], async (run) => requests.set(run.workflowId, await this.asRetry(run)));
      for (const retry of requests.values()) {
        // An id can be used again after retention, so a retry of an earlier run with this id is told by its time.
        if (retry?.request.of !== earlier.workflowId || retry.run.startTime < earlier.startTime) continue;
        if (runs.includes(retry.run)) continue;
        found.push(retry);
        runs.push(retry.run);
      }
    }
    return found;
  }

  /** Returns the id for a retry that goes on from `run`. It was free when `find` looked, and may be taken by now. */
  async freeIdAfter({ workflowId }: DescribedRun): Promise<string> {
    const first = firstRetryId(workflowId);
    for (let number = Number(RETRY_SUFFIX.exec(workflowId)?.[1] ?? 1); ; number++) {
      const id = number === 1 ? first : `${first}-${number}`;
      if ((await this.describe(id)) === undefined) return id;
    }
  }

  private async describe(id: string): Promise<DescribedRun | undefined> {
    if (!this.described.has(id))
      this.described.set(id, await this.context.temporal.workflow.getHandle(id).describe().catch(ignoreNotFound));
    return this.described.get(id);
  }

  /** Describes the later runs of the workflow that may be retries. */
  private async describeIndexed(unmarked: boolean): Promise<void> {
    const { type: workflow, startTime, workflowId } = this.retried;
    const search = { workflow, where: [`StartTime >= '${startTime.toISOString()}'`], pageSize: 1000 };
    let cursor: string | undefined;
    do {
      const page = await findRoots(this.context, { ...search, cursor });
      const likely = page.roots.filter(
        ({ runId, memo }) =>
          runId !== workflowId && (unmarked || internalWire.retryMemo in memo || RETRY_SUFFIX.test(runId)),
      );
      await inGroups(likely, ({ runId }) => this.describe(runId));
      cursor = page.cursor;
    } while (cursor !== undefined);
  }

  private async asRetry(run: DescribedRun): Promise<EarlierRetry | undefined> {
    if (run.type !== this.retried.type) return undefined;
    const memo = run.memo?.[internalWire.retryMemo];
    if (memo !== undefined) return { run, request: memo as RetryRequest };
    const [, options] = await argumentsOf(this.context, run);
    const { retryOf, maxTotalCostUsd } = (isRecord(options) ? options : {}) as RunOptions;
    return retryOf && { run, request: { of: retryOf.runId, from: retryOf.from, maxTotalCostUsd } };
  }
}
