import { status as grpcStatus } from "@grpc/grpc-js";
import { optionalTsToDate, type Payload, tsToDate } from "@temporalio/common";
import type { RunStatus } from "../contracts/envelope.js";
import { RunError } from "../contracts/errors.js";
import { hasTags, indexEntries, TAGS_NOT_INDEXED, type Tags } from "../contracts/tags.js";
import { digest } from "../contracts/text.js";
import { internalWire, wire } from "../contracts/wire.js";
import { decodePayloads } from "../internals/temporal-history.js";
import type { ClientContext } from "./context.js";
import { grpcCause } from "./grpc-errors.js";
import { inGroups } from "./in-groups.js";

/** A root as Temporal's index has it, which may be a moment behind. */
export interface IndexedRoot {
  runId: string;
  workflowId: string;
  /** The status that Temporal's own state implies, once the run has closed. */
  closedAs?: RunStatus;
  /** When its latest history started, by which the index sorts. */
  startedAt: string;
  endedAt?: string;
  /** The status that the run last wrote to its search attribute. */
  recorded?: string;
  /** The version of the workers that it is pinned to. */
  version?: string;
  /** Still to be decoded, by {@link readMemo}. */
  memo: Record<string, Payload>;
}

export interface RootSearch {
  workflow?: string;
  /** Only the roots that have exactly these values for these tags. */
  tags?: Tags;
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

/** Returns one of a root's memos, if it has that. It throws if the client lacks the run's key. */
export async function readMemo<T>(
  { temporal }: ClientContext,
  root: IndexedRoot,
  name: string,
): Promise<T | undefined> {
  const payload = root.memo[name];
  return payload && ((await decodePayloads(temporal, { payloads: [payload] }))[0] as T);
}

/** Returns the condition that a root may have these tags. No entry of the index needs an escape. */
function mayHave(tags: Tags): string[] {
  const indexed = indexEntries(tags).map((entry) => `${wire.tagsAttribute} = '${entry}'`);
  return indexed.length === 0 ? [] : [`((${indexed.join(" AND ")}) OR TemporalChangeVersion = '${TAGS_NOT_INDEXED}')`];
}

/** One page of the task queue's roots, which may hold fewer than `pageSize` and still have a next. */
export async function findRoots(
  context: ClientContext,
  { workflow, tags = {}, where, whereIndexed = [], pageSize, cursor }: RootSearch,
): Promise<{ roots: IndexedRoot[]; cursor?: string }> {
  const { temporal, namespace, taskQueue } = context;
  const always = [
    ...equals("TaskQueue", taskQueue),
    ...equals("WorkflowType", workflow),
    "ExecutionStatus != 'ContinuedAsNew'",
    ...where,
  ];
  const request = { namespace, pageSize, nextPageToken: cursor === undefined ? undefined : bytesOf(cursor) };
  // A root has no parent, unless a plain Temporal workflow started it; and it has no attribute until a worker takes it.
  const isRoot = `(ParentWorkflowId IS NULL OR ${wire.statusAttribute} IS NOT NULL)`;
  const ask = (...conditions: string[]) =>
    temporal.workflowService.listWorkflowExecutions({ ...request, query: [...always, ...conditions].join(" AND ") });
  const orElse = (wider: () => ReturnType<typeof ask>) => (error: unknown) =>
    grpcCause(error)?.code === grpcStatus.INVALID_ARGUMENT ? wider() : Promise.reject(error);
  const untagged = () => ask(...whereIndexed, isRoot).catch(orElse(ask));
  const tagged = mayHave(tags);
  const page = await (tagged.length === 0
    ? untagged()
    : ask(...whereIndexed, isRoot, ...tagged).catch(orElse(untagged)));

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
        endedAt: optionalTsToDate(raw.closeTime)?.toISOString(),
        recorded: keyword(wire.statusAttribute),
        version: keyword("TemporalWorkerDeploymentVersion"),
        memo: raw.memo?.fields ?? {},
      },
    ];
  });
  const matches = await inGroups(
    roots,
    async (root) => tagged.length === 0 || hasTags(await readMemo<Tags>(context, root, internalWire.tagsMemo), tags),
  );
  return {
    roots: roots.filter((_, index) => matches[index]),
    cursor: page.nextPageToken.length ? cursorOf(page.nextPageToken) : undefined,
  };
}
