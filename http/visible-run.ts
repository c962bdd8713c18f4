import type { ClientContext } from "../client/context.js";
import { type DescribedRun, describeRun, rootOf } from "../client/describe-run.js";
import { RunError } from "../contracts/errors.js";
import { hasTags, type Tags } from "../contracts/tags.js";
import { internalWire } from "../contracts/wire.js";
import { type Identity, isConfined } from "./identity.js";
import { scopedName } from "./scope.js";

export interface VisibleRun {
  /** The id to give to the client. It is not the one that the caller gave, if that was the name they started it with. */
  runId: string;
  run: DescribedRun;
  /** The same as `run`, unless that is a child. */
  root: DescribedRun;
}

async function find(context: ClientContext, identity: Identity, runId: string): Promise<VisibleRun | undefined> {
  try {
    const run = await describeRun(context, runId);
    const rootId = rootOf(run);
    const root = rootId === undefined ? run : await describeRun(context, rootId);
    const isRun = root.taskQueue === context.taskQueue && !root.type.startsWith(internalWire.systemPrefix);
    const tags = root.memo?.[internalWire.tagsMemo] as Tags | undefined;
    return isRun && hasTags(tags, identity.tags ?? {}) ? { runId, run, root } : undefined;
  } catch (error) {
    if (RunError.is(error) && ["unknown_run", "input_invalid"].includes(error.code)) return undefined;
    throw error;
  }
}

/**
 * Finds a run that the caller may see: one of the client's task queue, whose root has the caller's tags. Any other throws
 * the same `unknown_run` as one that does not exist.
 */
export function visibleRun(context: ClientContext, identity: Identity, id: string): Promise<VisibleRun> {
  return context.call(async () => {
    let found = await find(context, identity, id);
    if (isConfined(identity)) found ??= await find(context, identity, scopedName(identity, id));
    if (found === undefined) throw new RunError("unknown_run", `there is no run ${JSON.stringify(id)}`);
    return found;
  });
}
