import { randomUUID } from "node:crypto";
import type { ModelMessage } from "ai";
import { nameProblem, THREAD_EDIT, type ThreadEdit, type ThreadEditResult } from "../contracts/agents/thread.js";
import { RunError } from "../contracts/errors.js";
import { isRecord } from "../contracts/json.js";
import { internalWire } from "../contracts/wire.js";
import { brieflyRetryingStorage } from "../storage/retrying-storage.js";
import type { Storage } from "../storage/storage.js";
import { getHead, threadFolder } from "../storage/thread-heads.js";
import { readTranscript } from "../storage/transcripts.js";
import { askWorker } from "./ask-worker.js";
import { checkArgument, checkKeys } from "./check-arguments.js";
import type { ClientContext } from "./context.js";
import { describeRun } from "./describe-run.js";
import { toModelMessages } from "./model-messages.js";

export interface Thread {
  /** The prompts, replies and tools' results, oldest first. It is empty if there is no such thread. */
  messages: (ModelMessage & { id: string })[];
}

export interface ThreadEditOptions {
  /** Gives up the wait for the thread. An edit that has got the thread may still be made. */
  signal?: AbortSignal;
}

/** The conversations of agent steps that have a `thread`. An edit waits for its turn, as a step does. */
export interface Threads {
  /** The thread as it is now, with the turn that is under way. It needs only storage. */
  get(id: string): Promise<Thread>;
  /** Removes the message with the id `from`, and all after it. */
  truncate(id: string, options: ThreadEditOptions & { from: string }): Promise<void>;
  /** Removes the thread. It is no error if there is none. */
  delete(id: string, options?: ThreadEditOptions): Promise<void>;
}

function checkName(name: string): void {
  const problem = nameProblem(name);
  if (problem !== undefined) throw new RunError("input_invalid", problem);
}

export async function readThread(storage: Storage, name: string): Promise<Thread> {
  checkName(name);
  const { state, unsent } = (await getHead(storage, threadFolder(name))).head.conversation;
  return { messages: toModelMessages(await readTranscript(storage, state, unsent)) };
}

/** A workflow makes the edit, since only a workflow can hold a thread. */
async function edit(context: ClientContext, request: ThreadEdit, options: ThreadEditOptions): Promise<void> {
  const { temporal, taskQueue, closed } = context;
  checkName(request.name);
  const signal = AbortSignal.any([closed, ...(options.signal ? [options.signal] : [])]);
  signal.throwIfAborted();
  const workflowId = `${THREAD_EDIT}/${randomUUID()}`;
  const handle = await temporal.workflow.start(THREAD_EDIT, { taskQueue, workflowId, args: [request] });
  try {
    const { unanswered } = await askWorker(context, await describeRun(context, workflowId), {
      name: internalWire.gate,
    });
    if (unanswered !== undefined) {
      throw new RunError("no_worker", `a thread is edited by a worker, and none serves the task queue "${taskQueue}"`);
    }
    const { error }: ThreadEditResult = await temporal.withAbortSignal(signal, () => handle.result());
    if (error !== undefined) throw RunError.from(error);
  } catch (error) {
    // An edit that its caller has given up must not be made days later.
    await handle.terminate("its caller has given it up").catch(() => {});
    signal.throwIfAborted();
    throw error;
  }
}

export function threadsOver(context: ClientContext): Threads {
  const { call } = context;
  return {
    get: (name) => readThread(brieflyRetryingStorage(context.storage), name),
    truncate: (name, options) =>
      call(() => {
        checkArgument("truncate's options", options, "{ from }", isRecord(options));
        checkKeys("truncate's options", options, ["from", "signal"]);
        checkArgument('"from"', options.from, "the id of a message", typeof options.from === "string");
        return edit(context, { name, from: options.from }, options);
      }),
    delete: (name, options = {}) =>
      call(() => {
        checkKeys("delete's options", options, ["signal"]);
        return edit(context, { name }, options);
      }),
  };
}
