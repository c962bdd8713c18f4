import type { StopReason } from "../../../contracts/agents/stop-reasons.js";
import type { StreamPart } from "./model.js";
import { argumentsOf } from "./prompt.js";
import type { ReplyPart } from "./transcript.js";

/** Gathers the parts of a reply, in the order in which they began. */
export class ReplyParts {
  private readonly all: ReplyPart[] = [];
  private readonly open = new Map<string, ReplyPart>();
  /** The calls for which the model wrote no arguments, and the SDK made up `{}`. */
  private readonly unwritten = new Set<ReplyPart>();

  add(event: StreamPart): void {
    if ("providerExecuted" in event && event.providerExecuted) return;
    const part = this.partOf(event);
    if (part === undefined) return;
    if ("providerMetadata" in event && event.providerMetadata)
      part.metadata = event.providerMetadata as ReplyPart["metadata"];
    if (part.type !== "call") part.text += "delta" in event ? event.delta : "";
    else if (event.type === "tool-input-delta") part.arguments += event.delta;
    else if (event.type === "tool-call") {
      if (part.arguments === "" && ["", "{}"].includes(event.input)) this.unwritten.add(part);
      if (part.arguments === "" || event.input !== "{}") part.arguments = event.input || "{}";
    }
  }

  /** Returns the parts. If the reply stopped at `max_tokens`, a tool call with incomplete arguments is left out. */
  finish(reason: StopReason | undefined): { parts: ReplyPart[]; cutCall: boolean } {
    const isCut = (part: ReplyPart): boolean =>
      reason === "max_tokens" &&
      part.type === "call" &&
      (argumentsOf(part.arguments) === undefined || (this.unwritten.has(part) && part === this.all.at(-1)));
    return { parts: this.all.filter((part) => !isCut(part)), cutCall: this.all.some(isCut) };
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
      case "tool-call": {
        const id = event.type === "tool-call" ? event.toolCallId : event.id;
        return this.open.get(`call ${id}`) ?? this.begin(id, { type: "call", id, name: event.toolName, arguments: "" });
      }
      default:
        return undefined;
    }
  }

  private begin(id: string, part: ReplyPart): ReplyPart {
    this.all.push(part);
    this.open.set(`${part.type} ${id}`, part);
    return part;
  }
}
