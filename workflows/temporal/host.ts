import { WorkflowExecutionAlreadyStartedError } from "@temporalio/common";
import {
  ApplicationFailure,
  ChildWorkflowCancellationType,
  ChildWorkflowFailure,
  getExternalWorkflowHandle,
  isCancellation,
  ParentClosePolicy,
  patched,
  sleep,
  startChild,
  workflowInfo,
} from "@temporalio/workflow";
import type { Envelope } from "../../contracts/envelope.js";
import { messageOf } from "../../contracts/errors.js";
import { isRecord } from "../../contracts/json.js";
import type { ZodConverters } from "../../contracts/json-schema/describe.js";
import { taskTimeoutFor } from "../../contracts/large-values.js";
import { limits } from "../../contracts/limits.js";
import { findUndoable } from "../../contracts/lost-child.js";
import { type AttemptResult, loadValue, type Operation, type ToolRequest } from "../../contracts/operations.js";
import { priorityOf } from "../../contracts/run-options.js";
import { clip } from "../../contracts/text.js";
import { internalWire, wire } from "../../contracts/wire.js";
import { CancellationToken } from "../cancellation.js";
import type { ChildArgs, ChildResult, Run, RunMessage } from "../children/protocol.js";
import type { RunContext } from "../context.js";
import { type Launch, launchArguments } from "../graphs/launch.js";
import type { CallOptions, ChildEnd, ChildOptions, Computed, Host, LaunchOptions } from "../host.js";
import { callActivity } from "./activities.js";
import { Batcher } from "./batcher.js";
import { Capacity } from "./capacity.js";
import { Computer } from "./compute/computer.js";
import { summary } from "./markdown.js";
import { Scopes } from "./scopes.js";

/** A history counts as full here, which leaves room for the work in flight, and keeps replay quick. */
const FULL = { events: 4_000, bytes: 4 * 1024 * 1024 };

/**
 * A root is full sooner if it takes many signals. Temporal discards a workflow task during which 100 arrive, and the next
 * attempt replays the history. So the shorter that replay, the faster the senders that a run can keep up with.
 */
const FULL_OF_SIGNALS = 1_000;

/** A history that lacks this change went on in segments when it was full. */
export const CONTINUE_AS_NEW = "perdure-continue-as-new";

function childEndFor(error: unknown, leftUndoable?: () => Promise<boolean>): ChildEnd {
  const cause = error instanceof ChildWorkflowFailure ? error.cause : error;
  const [detail] = cause instanceof ApplicationFailure ? (cause.details ?? []) : [];
  if (isRecord(detail) && "outcome" in detail) return { result: detail as unknown as ChildResult };
  const missing = isCancellation(error) ? "was cancelled" : `ended without a result: ${messageOf(cause)}`;
  return { missing, leftUndoable };
}

/** In all about two minutes. */
const ID_WAITS_MS = [100, 200, 500, 1_000, 2_000, 5_000, 10_000, 30_000, 60_000];

/** An upgrade's children have the ids of those before it, which the server ends a moment after their parent's history. */
async function onceIdIsFree<Child>(start: () => Promise<Child>): Promise<Child> {
  for (const ms of ID_WAITS_MS) {
    try {
      return await start();
    } catch (error) {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    }
    await sleep(ms, { summary: "wait for the child from before the upgrade to end" });
  }
  return start();
}

/** Signals another workflow, and returns false if that one is not open. */
export function signalled(runId: string, signal: string, ...args: unknown[]): Promise<boolean> {
  return getExternalWorkflowHandle(runId)
    .signal(signal, ...args)
    .then(
      () => true,
      () => false,
    );
}

export class TemporalHost implements Host {
  readonly runId: string;
  readonly firstRunId = workflowInfo().firstExecutionRunId;
  readonly taskQueue = workflowInfo().taskQueue;
  readonly replay: Envelope["replay"];
  readonly keepsHistory = true;
  readonly scopes = new Scopes();
  /** How many signals this history has had. */
  signals = 0;
  /**
   * Its options give each activity and child a priority. Temporal passes on a workflow's own, but a root has none if a
   * plain client gave these only as run options.
   */
  run?: Run;

  private readonly capacity = new Capacity(this.scopes);
  private readonly batcher = new Batcher(this);
  private readonly computer = new Computer(this);
  /** A child cannot be signalled before it has started. */
  private readonly starting = new Map<string, Promise<unknown>>();
  /** The paths of the calls whose last attempt was lost. */
  private readonly lostPaths = new Set<string>();

  constructor(
    readonly canLaunch: Host["canLaunch"],
    readonly zodConverters?: ZodConverters,
  ) {
    const { namespace, workflowId, runId } = workflowInfo();
    this.runId = workflowId;
    this.replay = { namespace, workflow_id: workflowId, run_id: runId };
  }

  now(): number {
    return Date.now();
  }

  patched(id: string): boolean {
    return patched(id);
  }

  random(): number {
    return this.computer.random();
  }

  compute<T>(ctx: RunContext, field: string, call: () => Computed<T>): Computed<T> {
    return this.computer.compute(ctx, field, call);
  }

  sleep(ms: number, label: string, cancellation: CancellationToken): Promise<void> {
    return this.scopes.under(cancellation, () => sleep(Math.ceil(ms), { summary: summary(label) }));
  }

  call<Request, Result>(
    operation: Operation<Request, Result>,
    request: Request,
    options: CallOptions,
  ): Promise<AttemptResult<Result>> {
    if (options.dispatch === "batch")
      return this.batcher.call(request as ToolRequest, options) as Promise<AttemptResult<Result>>;
    if (operation.name === loadValue.name) this.computer.countLoad(options.bytes ?? 0);
    return this.capacity.run("activity", options.bytes ?? 0, options.cancellation, () =>
      callActivity<Result>(
        operation.name,
        request,
        { ...options, priority: this.run && priorityOf(this.run.options) },
        this.lostPaths,
      ),
    );
  }

  async runChild(args: ChildArgs, { id, type, path, cancellation }: ChildOptions): Promise<ChildEnd> {
    let started = (): void => {};
    this.starting.set(
      id,
      new Promise<void>((resolve) => {
        started = resolve;
      }),
    );
    const valueBytes = args.site.values.reduce((sum, { bytes }) => sum + bytes + 50, 1_000);
    const bytes = args.work.type === "items" ? limits.inlineBytes : valueBytes;
    try {
      return await this.capacity.run("child", bytes, cancellation, async () => {
        let leftUndoable: (() => Promise<boolean>) | undefined;
        try {
          const start = () =>
            startChild(type, {
              workflowId: id,
              args: [args],
              workflowTaskTimeout: taskTimeoutFor(valueBytes),
              priority: priorityOf(args.run.options),
              staticSummary: summary(path),
              memo: { [internalWire.rootMemo]: args.lineage[0] },
              searchAttributes: args.run.environment.searchAttributes
                ? { [wire.rootAttribute]: [args.run.id] }
                : undefined,
              cancellationType: ChildWorkflowCancellationType.WAIT_CANCELLATION_COMPLETED,
              parentClosePolicy: ParentClosePolicy.TERMINATE,
            });
          const child = await (args.run.follows ? onceIdIsFree(start) : start());
          started();
          leftUndoable = () => this.leftUndoable(id, path);
          return { result: (await child.result()) as ChildResult };
        } catch (error) {
          return childEndFor(error, leftUndoable);
        }
      });
    } finally {
      started();
      this.starting.delete(id);
    }
  }

  /** If the lost child cannot be asked, it may have left anything. */
  private async leftUndoable(id: string, path: string): Promise<boolean> {
    if (!patched("perdure-lost-child")) return false;
    const reply = await this.call(findUndoable, id, { path, cancellation: new CancellationToken() });
    return !("result" in reply) || reply.result;
  }

  async launch(launch: Launch, { type, path, workflow, once }: LaunchOptions): Promise<boolean> {
    try {
      const child = await this.capacity.run("child", limits.inlineBytes, new CancellationToken(), () =>
        startChild(clip(type, 255), {
          workflowId: launch.run.id,
          args: launchArguments(launch),
          priority: priorityOf(launch.run.options),
          memo: workflow && { [internalWire.detachedMemo]: this.runId },
          workflowIdReusePolicy: once ? "REJECT_DUPLICATE" : undefined,
          staticSummary: summary(path),
          cancellationType: ChildWorkflowCancellationType.ABANDON,
          parentClosePolicy: ParentClosePolicy.ABANDON,
        }),
      );
      // A detached run's failure is not this workflow's.
      child.result().catch(() => {});
      return true;
    } catch (error) {
      if (error instanceof WorkflowExecutionAlreadyStartedError) return false;
      throw error;
    }
  }

  async send(runId: string, messages: RunMessage[]): Promise<boolean> {
    await this.starting.get(runId);
    return this.scopes.shielded(() => signalled(runId, internalWire.message, messages));
  }

  settled(): Promise<void> {
    return this.scopes.settled();
  }

  computeFullness(): number {
    return this.computer.fullness();
  }

  fullness(): number {
    const { historyLength, historySize, parent } = workflowInfo();
    const isFullOfSignals = this.signals >= FULL_OF_SIGNALS && parent === undefined && patched(CONTINUE_AS_NEW);
    return Math.max(historyLength / FULL.events, historySize / FULL.bytes, Number(isFullOfSignals));
  }
}
