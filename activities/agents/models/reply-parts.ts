import type { StopReason } from "../../../contracts/agents/stop-reasons.js";
import { argumentsOf, type CallPart, type ReplyPart } from "../../../contracts/agents/transcript.js";
import type { AnswerText } from "./answer-text.js";
import type { StreamPart } from "./model.js";

/** Gathers the parts of a reply, in the order in which they began. */
export class ReplyParts {
  private all: ReplyPart[] = [];
  private readonly open = new Map<string, ReplyPart>();
  /** The calls for which the model wrote no arguments, and the SDK made up `{}`. */
  private readonly unwritten = new Set<ReplyPart>();
  /** The calls whose arguments are still arriving. Some servers give all the calls of a reply one id. */
  private readonly arriving = new Set<CallPart>();
  private ranTools = false;

  constructor(private readonly answer: AnswerText) {}

  add(event: StreamPart): void {
    // A call that has its result in the same reply was run by the provider, whether or not the SDK knew that it would be.
    if (event.type === "tool-result") {
      this.ranTools = true;
      this.all = this.all.filter((part) => part.type !== "call" || part.id !== event.toolCallId);
    }
    if ("providerExecuted" in event && event.providerExecuted) return;
    const part = this.partOf(event);
    if (part === undefined) return;
    if ("providerMetadata" in event && event.providerMetadata)
      part.metadata = event.providerMetadata as ReplyPart["metadata"];
    if (part.type === "text" && event.type === "text-delta") this.answer.add(part, event.delta);
    if (part.type !== "call") part.text += "delta" in event ? event.delta : "";
    else if (event.type === "tool-input-delta") part.arguments += event.delta;
    else if (event.type === "tool-call") {
      this.arriving.delete(part);
      if (part.arguments === "" && ["", "{}"].includes(event.input)) this.unwritten.add(part);
      if (part.arguments === "" || event.input !== "{}") part.arguments = event.input || "{}";
    }
  }

  /** Returns the parts. If the reply stopped at `max_tokens`, a tool call with incomplete arguments is left out. */
  finish(reason: StopReason | undefined): { parts: ReplyPart[]; cutCall: boolean; ranTools: boolean } {
    this.answer.finish(this.all);
    const isCut = (part: ReplyPart): boolean =>
      reason === "max_tokens" &&
      part.type === "call" &&
      (argumentsOf(part) === undefined || (this.unwritten.has(part) && part === this.all.at(-1)));
    return { parts: this.all.filter((part) => !isCut(part)), cutCall: this.all.some(isCut), ranTools: this.ranTools };
  }

  private partOf(event: StreamPart): ReplyPart | undefined {
    switch (event.type) {
      case "text-start":
      case "reasoning-start":
        return this.begin(event.id, { type: event.type === "text-start" ? "text" : "reasoning", text: "" });
      case "text-delta":
      case "text-end":
        return this.open.get(`text ${event.id}`) ?? this.begin(event.id, { type: "text", text: "" });
      case "reasoning-delta":
      case "reasoning-end":
        return this.open.get(`reasoning ${event.id}`);
      case "tool-input-delta":
        return this.open.get(`call ${event.id}`);
      case "tool-input-start":
        return this.beginCall(event.id, event.toolName);
      case "tool-call":
        return (
          [...this.arriving].find(({ id }) => id === event.toolCallId) ??
          this.beginCall(event.toolCallId, event.toolName)
        );
      default:
        return undefined;
    }
  }

  private beginCall(id: string, name: string): ReplyPart {
    const call: CallPart = { type: "call", id, name, arguments: "" };
    this.arriving.add(call);
    return this.begin(id, call);
  }

  private begin(id: string, part: ReplyPart): ReplyPart {
    this.all.push(part);
    this.open.set(`${part.type} ${id}`, part);
    return part;
  }
}
