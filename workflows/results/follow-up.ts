import { isRecord, type Json, type JsonObject } from "../../contracts/json.js";
import { appendExchange } from "../../contracts/results/operations.js";
import { wireBytes } from "../../contracts/values.js";
import type { Agent, Prompt, Session } from "../agents/turn.js";
import { runOperation } from "../calls/retrying.js";
import { earlierBody, earlierRequest } from "./prompts.js";

/**
 * Returns the session that later steps continue. A model's transcript is rewound to `before`, and gains only the
 * request and the body, so that no IR is sent again. An external agent keeps its own transcript, so for it the request
 * and the body are saved in the session, to be put in the next prompt.
 */
export async function sessionAfter(
  { ctx, step, kind, adapter, system }: Agent,
  { before, after, prompt, body }: { before?: Session; after: Session; prompt: Prompt; body: string },
): Promise<Session> {
  const [request, reply] = [earlierRequest(prompt.text), earlierBody(body)];
  if (kind !== "model")
    return { ...after, state: { ...(after.state as JsonObject), reference: `${request}\n\n${reply}` } };
  const exchange = { transcript: before?.state, adapter, system, request, files: prompt.files, reply };
  const options = { bytes: wireBytes(exchange as unknown as Json), taskQueue: step.taskQueue };
  return { ...after, state: await runOperation(ctx, appendExchange, exchange, options) };
}

/** What {@link sessionAfter} has left for the prompt of a follow-up turn. */
export function referenceIn(session: Session | undefined): string | undefined {
  const state = session?.state;
  return isRecord(state) && typeof state.reference === "string" ? state.reference : undefined;
}
