import { RunError } from "../contracts/errors.js";
import { internalWire, wire } from "../contracts/wire.js";
import type { Context } from "./context.js";
import { grpcCause, grpcCodes } from "./grpc-errors.js";

/** A root as Temporal's index has it, which may be a moment behind. */
export interface IndexedRoot {
  runId: string;
  workflowId: string;
  execution: "open" | "completed" | "failed" | "cancelled" | "terminated" | "timed_out";
  startedAt: string;
  endedAt?: string;
  /** The status that the run last wrote to its search attribute. */
  recorded?: string;
  /** The version of the workers that it is pinned to. */
  version?: string;
}

export interface RootSearch {
  /** Conditions in Temporal's list filter language. */
  where: string[];
  /** More of them, which name Perdure's search attributes, and are left out on a namespace that lacks those. */
  whereIndexed?: string[];
  pageSize: number;
  cursor?: string;
}

/** By the number of Temporal's `WorkflowExecutionStatus`. */
const executions: Record<number, IndexedRoot["execution"]> = {
  2: "completed",
  3: "failed",
  4: "cancelled",
  5: "terminated",
  7: "timed_out",
};

/** Text as a string in Temporal's list filter language. */
export const literal = (text: string): string => `'${text.replace(/['\\]/g, "\\$&")}'`;

/** One page of the task queue's roots, which may hold fewer than `pageSize` and still have a next. */
export async function findRoots(
  context: Context,
  { where, whereIndexed = [], pageSize, cursor }: RootSearch,
): Promise<{ roots: IndexedRoot[]; cursor?: string }> {
  const { temporal, namespace, taskQueue } = context;
  const ask = (conditions: string[]) =>
    temporal.workflowService.listWorkflowExecutions({
      namespace,
      pageSize,
      nextPageToken: cursor === undefined ? undefined : Buffer.from(cursor, "base64url"),
      query: [`TaskQueue = ${literal(taskQueue)}`, "ExecutionStatus != 'ContinuedAsNew'", ...conditions].join(" AND "),
    });
  const invalid = (error: unknown): boolean => grpcCause(error)?.code === grpcCodes.invalidArgument;

  // A root has no parent, unless a plain Temporal workflow started it; and it has no attribute until a worker takes it.
  const isRoot = `(ParentWorkflowId IS NULL OR ${wire.statusAttribute} IS NOT NULL)`;
  const page = await ask([...where, ...whereIndexed, isRoot])
    .catch((error) => (invalid(error) ? ask(where) : Promise.reject(error)))
    .catch((error) => {
      if (cursor === undefined || !/token/i.test(grpcCause(error)?.details ?? "")) throw error;
      throw new RunError("input_invalid", "the cursor is not one that an earlier page gave");
    });

  const roots = page.executions.flatMap((raw): IndexedRoot[] => {
    const workflowId = raw.type?.name ?? "";
    if (workflowId.startsWith(internalWire.systemPrefix) || raw.memo?.fields?.[internalWire.rootMemo]) return [];
    const keyword = (name: string): string | undefined => {
      const data = raw.searchAttributes?.indexedFields?.[name]?.data;
      return data?.length ? [JSON.parse(Buffer.from(data).toString())].flat()[0] : undefined;
    };
    return [
      {
        runId: raw.execution?.workflowId ?? "",
        workflowId,
        execution: executions[raw.status ?? 0] ?? "open",
        startedAt: isoOf(raw.startTime ?? {}),
        endedAt: raw.closeTime ? isoOf(raw.closeTime) : undefined,
        recorded: keyword(wire.statusAttribute),
        version: keyword("TemporalWorkerDeploymentVersion"),
      },
    ];
  });
  return {
    roots,
    cursor: page.nextPageToken.length ? Buffer.from(page.nextPageToken).toString("base64url") : undefined,
  };
}

function isoOf(time: { seconds?: { toNumber(): number } | null; nanos?: number | null }): string {
  return new Date((time.seconds?.toNumber() ?? 0) * 1000 + Math.floor((time.nanos ?? 0) / 1e6)).toISOString();
}
