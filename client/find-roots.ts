import { status as grpcStatus } from "@grpc/grpc-js";
import { optionalTsToDate, type Payload, tsToDate } from "@temporalio/common";
import type { RunStatus } from "../contracts/envelope.js";
import { RunError } from "../contracts/errors.js";
import { digest } from "../contracts/text.js";
import { internalWire, wire } from "../contracts/wire.js";
import type { ClientContext } from "./context.js";
import { grpcCause } from "./grpc-errors.js";

/** A root as Temporal's index has it, which may be a moment behind. */
export interface IndexedRoot {
  runId: string;
  workflowId: string;
  /** The status that Temporal's own state implies, once the run has closed. */
  closedAs?: RunStatus;
  /** When its latest history started, by which the index sorts. */
  startedAt: string;
  /** If it has continued as new: when its first history started, as a memo that is still to be decoded. */
  firstStartedAt?: Payload;
  endedAt?: string;
  /** The status that the run last wrote to its search attribute. */
  recorded?: string;
  /** The version of the workers that it is pinned to. */
  version?: string;
  /** Whether it has the memo of a retry. */
  isRetry: boolean;
}

export interface RootSearch {
  workflow?: string;
  /** Conditions in Temporal's list filter language, which hold no user's text. */
  where: string[];
  /** Conditions on Perdure's search attributes. They are left out in a namespace that lacks those. */
  whereIndexed?: string[];
  pageSize: number;
  cursor?: string;
}

/** By the number of Temporal's `WorkflowExecutionStatus`: completed, failed, cancelled, terminated and timed out. */
const closedStatuses: Record<number, RunStatus> = {
  2: "succeeded",
  3: "failed",
  4: "cancelled",
  5: "interrupted",
  7: "interrupted",
};

/**
 * Returns the condition that a field equals some text. Servers differ in how they read an escape, so text that needs
 * one gets no condition, and the caller filters the results instead.
 */
const equals = (field: string, text: string | undefined): string[] =>
  text === undefined || /['"\\\p{Cc}]/u.test(text) ? [] : [`${field} = '${text}'`];

/** Returns a cursor that holds `bytes` and their checksum. The server reports a damaged token as an outage. */
export function cursorOf(bytes: Uint8Array): string {
  const body = Buffer.from(bytes).toString("base64url");
  return `${body}.${digest(body).slice(0, 8)}`;
}

export const invalidCursor = (): RunError =>
  new RunError("input_invalid", "the cursor is not one that an earlier page gave");

/** Returns the bytes that `cursorOf` was given, or throws. */
export function bytesOf(cursor: string): Buffer {
  const [body = ""] = String(cursor).split(".");
  const bytes = Buffer.from(body, "base64url");
  if (cursorOf(bytes) !== cursor) throw invalidCursor();
  return bytes;
}

/** One page of the task queue's roots, which may hold fewer than `pageSize` and still have a next. */
export async function findRoots(
  { temporal, namespace, taskQueue }: ClientContext,
  { workflow, where, whereIndexed = [], pageSize, cursor }: RootSearch,
): Promise<{ roots: IndexedRoot[]; cursor?: string }> {
  const always = [
    ...equals("TaskQueue", taskQueue),
    ...equals("WorkflowType", workflow),
    "ExecutionStatus != 'ContinuedAsNew'",
    ...where,
  ];
  const request = { namespace, pageSize, nextPageToken: cursor === undefined ? undefined : bytesOf(cursor) };
  // A root has no parent, unless a plain Temporal workflow started it; and it has no attribute until a worker takes it.
  const isRoot = `(ParentWorkflowId IS NULL OR ${wire.statusAttribute} IS NOT NULL)`;
  const page = await temporal.workflowService
    .listWorkflowExecutions({ ...request, query: [...always, ...whereIndexed, isRoot].join(" AND ") })
    .catch((error) => {
      if (grpcCause(error)?.code !== grpcStatus.INVALID_ARGUMENT) throw error;
      return temporal.workflowService.listWorkflowExecutions({ ...request, query: always.join(" AND ") });
    });

  const roots = page.executions.flatMap((raw): IndexedRoot[] => {
    const workflowId = raw.type?.name ?? "";
    if (workflowId.startsWith(internalWire.systemPrefix) || raw.memo?.fields?.[internalWire.rootMemo]) return [];
    if (raw.taskQueue !== taskQueue || workflowId !== (workflow?.toWellFormed() ?? workflowId)) return [];
    const keyword = (name: string): string | undefined => {
      const data = raw.searchAttributes?.indexedFields?.[name]?.data;
      return data?.length ? [JSON.parse(Buffer.from(data).toString())].flat()[0] : undefined;
    };
    return [
      {
        runId: raw.execution?.workflowId ?? "",
        workflowId,
        closedAs: closedStatuses[raw.status ?? 0],
        startedAt: tsToDate(raw.startTime ?? {}).toISOString(),
        firstStartedAt: raw.memo?.fields?.[internalWire.startedMemo],
        endedAt: optionalTsToDate(raw.closeTime)?.toISOString(),
        recorded: keyword(wire.statusAttribute),
        version: keyword("TemporalWorkerDeploymentVersion"),
        isRetry: raw.memo?.fields?.[internalWire.retryMemo] !== undefined,
      },
    ];
  });
  return { roots, cursor: page.nextPageToken.length ? cursorOf(page.nextPageToken) : undefined };
}
