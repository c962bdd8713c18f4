import type { UIMessageChunk } from "ai";
import type { RunEventData } from "../../contracts/events.js";
import { nameFor } from "../../definition/tool-names.js";
import { ReplyText } from "./reply-text.js";

type Chunks = Generator<UIMessageChunk>;

type EventOf<Type> = Extract<RunEventData, { type: Type }>;

/** Turns the events of the agents that answer on one thread into the parts of a UI message. */
export class ReplyWriter {
  /** The model's id of each call that has no result yet, by the call's path. */
  readonly openCalls = new Map<string, string>();
  /** The paths of the calls whose part has an `approval`. */
  readonly asked = new Set<string>();
  /** The agent that has the thread. */
  private agent?: { step: string; text: ReplyText };
  /** The ids of the calls in the message's present step, if it is in one. */
  private stepCalls?: Set<string>;
  private reasoningId?: string;
  private parts = 0;
  private others = false;

  constructor(private readonly thread: string) {}

  /** Whether agents have spoken, but none of them on the thread. */
  get missedThread(): boolean {
    return this.others && this.agent === undefined;
  }

  *write(event: RunEventData): Chunks {
    const { agent } = this;
    if (event.type === "text" || event.type === "reasoning" || event.type === "tool_call") {
      if (event.thread === this.thread) yield* this.speak(event);
      else this.others = true;
    } else if (event.type === "tool_result") yield* this.result(event);
    else if (event.type === "text_reset" && event.step === agent?.step) agent.text.reset(event.keep);
    else if (event.type === "step_ended" && event.step === agent?.step)
      yield* this.endStep(event.record.status === "succeeded" ? "whole" : "cut");
  }

  /** Ends every part that is still open, as a run that was terminated leaves them. */
  *close(): Chunks {
    const errorText = "outcome_unknown: the turn ended during this call, which may or may not have taken effect";
    for (const toolCallId of this.openCalls.values()) yield { type: "tool-output-error", toolCallId, errorText };
    yield* this.endStep("cut");
  }

  *endStep(how: "whole" | "cut"): Chunks {
    yield* this.endReasoning();
    yield* this.agent?.text.end(how) ?? [];
    if (this.stepCalls !== undefined) yield { type: "finish-step" };
    this.stepCalls = undefined;
  }

  private *speak(event: EventOf<"text" | "reasoning" | "tool_call">): Chunks {
    // A step of the message is one reply of a model, with its calls. Some providers number each reply's calls anew.
    const followsCalls = event.type === "tool_call" ? this.stepCalls?.has(event.id) : this.stepCalls?.size;
    if (followsCalls || this.agent?.step !== event.step) yield* this.endStep("whole");
    if (this.agent?.step !== event.step) this.agent = { step: event.step, text: new ReplyText(() => this.newId()) };
    if (this.stepCalls === undefined) yield { type: "start-step" };
    this.stepCalls ??= new Set();

    if (event.type === "reasoning") return yield* this.reason(event.text);
    yield* this.endReasoning();
    if (event.type === "text") return yield* this.agent.text.add(event.text);
    yield* this.agent.text.end("calls");
    const { id: toolCallId, path, tool, input } = event;
    this.stepCalls.add(toolCallId);
    this.openCalls.set(path, toolCallId);
    yield { type: "tool-input-available", toolCallId, toolName: nameFor(tool), input };
  }

  private *reason(delta: string): Chunks {
    const id = this.reasoningId ?? this.newId();
    if (this.reasoningId === undefined) yield { type: "reasoning-start", id };
    this.reasoningId = id;
    yield { type: "reasoning-delta", id, delta };
  }

  private *endReasoning(): Chunks {
    if (this.reasoningId !== undefined) yield { type: "reasoning-end", id: this.reasoningId };
    this.reasoningId = undefined;
  }

  private *result({ path, id: toolCallId, output = null, error }: EventOf<"tool_result">): Chunks {
    if (!this.openCalls.delete(path)) return;
    if (error === undefined) yield { type: "tool-output-available", toolCallId, output };
    else if (error.code !== "approval_rejected")
      yield { type: "tool-output-error", toolCallId, errorText: `${error.code}: ${error.message}` };
    else {
      // A page may rely on a denied part's `approval`, which only a request gives it.
      if (!this.asked.has(path)) yield { type: "tool-approval-request", toolCallId, approvalId: toolCallId };
      yield { type: "tool-output-denied", toolCallId };
    }
  }

  private newId(): string {
    return String(this.parts++);
  }
}
