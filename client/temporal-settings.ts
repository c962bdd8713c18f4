import { status as grpcStatus } from "@grpc/grpc-js";
import type { WorkflowStartOptions } from "@temporalio/client";
import type { SearchAttributePair } from "@temporalio/common";
import { priorityOf, type RunOptions } from "../contracts/run-options.js";
import { indexEntries, TAGS_KEY } from "../contracts/tags.js";
import { internalWire } from "../contracts/wire.js";
import type { ClientContext } from "./context.js";
import { grpcCause } from "./grpc-errors.js";

/** What Temporal itself keeps of a run, beside its arguments. */
export interface TemporalSettings extends Pick<WorkflowStartOptions, "priority" | "memo"> {
  typedSearchAttributes?: SearchAttributePair[];
}

const REFUSALS: unknown[] = [grpcStatus.INVALID_ARGUMENT, grpcStatus.PERMISSION_DENIED, grpcStatus.UNIMPLEMENTED];

/** The clients that have found the attribute. Its absence is not remembered, since an operator may add it. */
const indexing = new WeakSet<ClientContext["temporal"]>();

/** Checks with a list query, since reading a namespace's search attributes takes an operator's rights. */
async function hasTagsAttribute({ temporal, namespace }: ClientContext): Promise<boolean> {
  if (indexing.has(temporal)) return true;
  try {
    await temporal.workflowService.countWorkflowExecutions({ namespace, query: `${TAGS_KEY.name} = "#"` });
    indexing.add(temporal);
    return true;
  } catch (error) {
    if (REFUSALS.includes(grpcCause(error)?.code)) return false;
    throw error;
  }
}

/** Adds a run's priority and tags to `given`, so that both hold before any worker has taken the run. */
export async function temporalSettings<Given extends TemporalSettings>(
  context: ClientContext,
  options: RunOptions,
  given: Given,
): Promise<Given> {
  const priority = priorityOf(options);
  const settings = priority === undefined ? given : { ...given, priority: { ...given.priority, ...priority } };
  const { tags = {} } = options;
  const value = indexEntries(tags);
  if (value.length === 0) return settings;
  const index = (await hasTagsAttribute(context)) ? [{ key: TAGS_KEY, value }] : [];
  return {
    ...settings,
    memo: { ...given.memo, [internalWire.tagsMemo]: tags },
    typedSearchAttributes: [...(given.typedSearchAttributes ?? []), ...index],
  };
}
