import {
  EMPTY_HEAD,
  isEmpty,
  nameProblem,
  type ThreadEdit,
  type ThreadEditResult,
  truncateConversation,
} from "../../contracts/agents/thread.js";
import { RunError } from "../../contracts/errors.js";
import { runOperation } from "../calls/retrying.js";
import type { RunContext } from "../context.js";
import { stopAt } from "../ended.js";
import { HeldThread } from "./held.js";

async function apply(ctx: RunContext, { name, from }: ThreadEdit): Promise<void> {
  const problem = nameProblem(name);
  if (problem !== undefined) throw new RunError("input_invalid", problem);
  const thread = await HeldThread.acquire(ctx, name);
  try {
    const { conversation, turns } = thread.head;
    // Either edit forgets the recent turns, so that no retry brings back what has been removed.
    if (from !== undefined) {
      await thread.write({
        conversation: await runOperation(ctx, truncateConversation, { conversation, from }),
        turns: [],
      });
    } else if (!isEmpty(conversation) || turns.length > 0) await thread.write(EMPTY_HEAD);
  } finally {
    thread.release();
  }
}

/** Truncates or deletes a thread, in its turn. */
export async function editThread(ctx: RunContext, edit: ThreadEdit): Promise<ThreadEditResult> {
  try {
    await apply(ctx, edit);
    return {};
  } catch (thrown) {
    const stop = stopAt("", thrown);
    return { error: (RunError.is(stop) ? stop : new RunError("cancelled", "the edit was cancelled")).toFailure() };
  } finally {
    await ctx.execution.background.drained();
  }
}
