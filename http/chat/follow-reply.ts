// A reply is always made from its run's first event, so any handler can take it up. `useChat` sends an answer to an
// approval only once its stream has ended, so the stream ends when every call that is under way waits for this person.
// The request that has their answer gets the rest: the events are read again, and written from that call on.
import type { UIMessageChunk } from "ai";
import type { Envelope } from "../../contracts/envelope.js";
import { RunError } from "../../contracts/errors.js";
import type { RunEvent } from "../../contracts/events.js";
import type { PendingGate } from "../../contracts/gates.js";
import { defined } from "../../contracts/json.js";
import type { ChatTurn } from "../../storage/chat-turns.js";
import { mayDecide } from "../decide.js";
import { serverSentEvents } from "../server-sent-events.js";
import { approvalId, carriedGates, type GateName, isSameGate, openGate } from "./approvals.js";
import type { Chat } from "./chat.js";
import { ReplyWriter } from "./reply-writer.js";

/** The `metadata` of a reply. */
export interface ReplyMetadata {
  runId?: string;
  /** Present once the run has ended. */
  status?: ChatTurn["status"];
  /** In a chat's history: the last text was cut off. */
  unfinished?: true;
}

/** The `descriptor` of a tool part's `approval`. */
export interface ApprovalDescriptor extends Pick<PendingGate, "approvers" | "deadline"> {
  /** If this is false, the stream stays open until someone else has decided. */
  mayDecide: boolean;
}

interface Following {
  signal: AbortSignal;
  /** The page has the reply as far as these gates, and has answered them. */
  answered?: GateName[];
  /** Ends the stream once this gate has opened, whoever may decide at it. */
  endsAt?: GateName;
}

/** An error's text is what the body of a refused request would be, so a page reads both alike. */
const errorChunk = (error: object): UIMessageChunk => ({ type: "error", errorText: JSON.stringify({ error }) });

function* ending({ status, error }: Envelope): Generator<UIMessageChunk> {
  const ended = (status: ReplyMetadata["status"]) =>
    ({ type: "message-metadata", messageMetadata: { status } }) as const;
  if (status === "succeeded" || status === "skipped") {
    yield { ...ended("succeeded"), type: "finish", finishReason: "stop" };
  } else if (status === "cancelled") yield* [ended(status), { type: "abort" } as const];
  else {
    yield ended(status === "interrupted" ? status : "failed");
    yield errorChunk({ code: error.code, message: error.message });
  }
}

export async function* replyChunks(
  chat: Chat,
  runId: string,
  { signal, answered = [], endsAt }: Following,
): AsyncGenerator<UIMessageChunk> {
  const { handler, identity } = chat;
  const writer = new ReplyWriter(chat.thread);
  const { openCalls, asked } = writer;
  /** The paths of the calls that wait for this person. */
  const waiting = new Set<string>();
  for (const { step } of answered) asked.add(step);
  let pageIsAhead = answered.length > 0;
  /** The gates that the page has been told of. */
  const told = [...answered];
  let carried: PendingGate[] | undefined;

  async function gateOpenedBy(event: RunEvent): Promise<PendingGate | undefined> {
    if (event.type === "gate_opened") return event.gate;
    if (event.type !== "step_started" || !openCalls.has(event.step)) return undefined;
    carried ??= await carriedGates(chat, runId);
    return carried.find(({ step }) => step === event.step);
  }

  async function* ask(opened: PendingGate): AsyncGenerator<UIMessageChunk> {
    const toolCallId = openCalls.get(opened.step);
    // A gate with a `reason` is Perdure's own question to an operator, such as whether a lost call has taken effect.
    if (toolCallId === undefined || opened.reason !== undefined) return;
    const gate = told.some((each) => isSameGate(each, opened))
      ? undefined
      : await openGate(chat, runId, opened, signal);
    if (gate === undefined) return;
    told.push(gate);
    const { step, approvers, deadline } = gate;
    const approvalDescriptor: ApprovalDescriptor = defined({
      mayDecide: mayDecide(identity, gate),
      approvers,
      deadline,
    });
    asked.add(step);
    if (approvalDescriptor.mayDecide) waiting.add(step);
    yield { type: "tool-approval-request", toolCallId, approvalId: approvalId(runId, gate), approvalDescriptor };
  }

  yield { type: "start", messageId: runId, messageMetadata: { runId } };
  for await (const event of handler.events.subscribe(runId, { include: ["tools", "reasoning"], signal })) {
    const chunks = [...writer.write(event)];
    if (event.type === "tool_call" && answered.some(({ step }) => step === event.path)) pageIsAhead = false;
    else if (!pageIsAhead) yield* chunks;

    const opened = await gateOpenedBy(event);
    if (opened !== undefined) yield* ask(opened);
    else if (event.type === "gate_closed") waiting.delete(event.step);
    else if (event.type === "run_ended") {
      if (pageIsAhead) throw new RunError("gate_closed", "the reply has ended. Load the chat's messages again.");
      yield* writer.close();
      if (writer.missedThread && event.envelope.status === "succeeded") throw noThread(handler.workflow);
      return yield* ending(event.envelope);
    }
    const waitsForPerson =
      !pageIsAhead && openCalls.size > 0 && [...openCalls.keys()].every((path) => waiting.has(path));
    if (waitsForPerson || (endsAt && opened && isSameGate(opened, endsAt))) {
      yield* writer.endStep("whole");
      return yield { type: "finish", finishReason: "tool-calls" };
    }
  }
}

const noThread = (workflow: string): RunError =>
  new RunError(
    "invalid_workflow",
    `no agent of the workflow ${JSON.stringify(workflow)} has answered on the chat's thread. ` +
      "Give the steps that speak to the person `thread: (b) => b.input.chatId`.",
  );

/** Returns a run's reply as the AI SDK's UI message stream. The run goes on if the response is cancelled. */
export function followReply(chat: Chat, runId: string, answered?: GateName[]): Response {
  const line = (chunk: UIMessageChunk): string => `data: ${JSON.stringify(chunk)}`;
  return serverSentEvents(
    async function* (signal) {
      for await (const chunk of replyChunks(chat, runId, { signal, answered })) yield line(chunk);
      yield "data: [DONE]";
    },
    (error) => line(errorChunk(error)),
    { "x-vercel-ai-ui-message-stream": "v1" },
  );
}
