import type { Message, ReplyPart } from "../../../contracts/agents/transcript.js";

/** Nine letters and digits, which is what Mistral demands and every other provider accepts. */
const idOf = (position: number): string => `call${position.toString(36).padStart(5, "0")}`;

/**
 * Returns a transcript with the ids under which `adapter` is to see its tool calls.
 *
 * An adapter gets its own ids back as it gave them, since some models read them: Kimi's name the tool. Another
 * adapter's may be repeated, too long or of the wrong letters, so each is replaced by the call's position. Positions
 * do not change as the transcript grows, so a request still begins as the one before it did.
 */
export function withCallIds(messages: Message[], adapter: string): Message[] {
  let position = 0;
  let unanswered: { given: string; sent: string }[] = [];
  return messages.map((message): Message => {
    if (message.role === "tool") {
      const index = unanswered.findIndex(({ given }) => given === message.id);
      return index === -1 ? message : { ...message, id: unanswered.splice(index, 1)[0]?.sent as string };
    }
    if (message.role !== "assistant") return message;
    unanswered = [];
    const parts = message.parts.map((part): ReplyPart => {
      if (part.type !== "call") return part;
      position++;
      const usable = message.adapter === adapter && part.id !== "" && unanswered.every(({ sent }) => sent !== part.id);
      const id = usable ? part.id : idOf(position);
      unanswered.push({ given: part.id, sent: id });
      return { ...part, id };
    });
    return { ...message, parts };
  });
}
