import type { ClientContext } from "../../../client/context.js";
import type { DescribedRun } from "../../../client/describe-run.js";
import { startPosition, writeCursor } from "../../../client/stream/cursor.js";
import { stream } from "../../../client/stream/stream.js";

/**
 * Yields the text of an agent's present reply each time that it changes, until the step ends. Only the present history
 * of the workflow that holds the step is followed, and none of its children.
 */
export async function* followDraft(
  context: ClientContext,
  holder: DescribedRun,
  step: string,
  signal: AbortSignal,
): AsyncGenerator<string> {
  const cursor = writeCursor(holder, { position: startPosition() });
  // A step's text has all of its replies, and each but the last ends in calls.
  let [text, start] = ["", 0];
  for await (const event of stream(context, holder.workflowId, { cursor, signal }, () => true)) {
    if (event.type === "step_started" && event.step.startsWith(`${step}/`)) start = text.length;
    else if (!("step" in event) || event.step !== step) continue;
    else if (event.type === "text") text += event.text;
    else if (event.type === "text_reset") [text, start] = [text.slice(0, event.keep), Math.min(start, event.keep)];
    else if (event.type === "step_ended") return;
    yield text.slice(start);
  }
}
