import type { ReplyPart, TextPart } from "../../../contracts/agents/transcript.js";
import { mayEndTag, mayOpenReasoning, taggedReasoningLength, unopenedReasoningLength } from "../inline-reasoning.js";

/** Receives an answer as it arrives. With `anew`, what it was given before has turned out not to be the answer. */
export type OnText = (delta: string, anew?: boolean) => void;

/** OpenAI's commentary and Anthropic's compaction summary reach the AI SDK as text, which only metadata tells apart. */
const isAside = ({ metadata = {} }: TextPart): boolean =>
  Object.values(metadata).some((fields) => fields?.phase === "commentary" || fields?.type === "compaction");

/** Tells a reply's answer from the rest of its text, first as it arrives and then for good. */
export class AnswerText {
  private held = "";
  private shown = "";
  /** How much of the start of the text has been passed on as reasoning. */
  private reasoned = 0;
  /** The held text is inside a tag, so it need not be searched again until a tag may have ended. */
  private isInside = false;

  /** A reply that `continues` another starts in the middle of the answer, so none of it is inline reasoning. */
  constructor(
    private readonly onText: OnText,
    private readonly onReasoning: (delta: string) => void,
    private readonly continues: boolean,
  ) {}

  add(part: TextPart, delta: string): void {
    if (isAside(part)) return this.onReasoning(delta);
    if (this.shown !== "" || this.continues) return this.show(delta);
    this.held += delta;
    if (this.isInside && !mayEndTag(delta)) return this.reason(this.held);
    // Only a tag that is still open would take in one more character.
    const length = taggedReasoningLength(`${this.held}.`);
    this.isInside = length > this.held.length;
    this.reason(this.held.slice(0, length));
    const rest = this.held.slice(length);
    if (!mayOpenReasoning(rest)) this.show(rest);
  }

  /** Sets `aside` on each of the reply's parts that has text which is no part of the answer. */
  finish(parts: ReplyPart[]): void {
    const texts = parts.filter((part): part is TextPart => part.type === "text");
    const whole = texts.map((part) => (isAside(part) ? "" : part.text)).join("");
    const isParsed = parts.some(({ type }) => type === "reasoning");
    let length = this.continues ? 0 : taggedReasoningLength(whole) || (isParsed ? 0 : unopenedReasoningLength(whole));

    this.reason(whole.slice(0, length));
    const answer = whole.slice(length);
    if (!answer.startsWith(this.shown)) this.onText(answer, true);
    else this.show(answer.slice(this.shown.length));

    for (const part of texts) {
      const aside = isAside(part) ? part.text.length : Math.min(length, part.text.length);
      if (!isAside(part)) length -= aside;
      if (aside > 0) part.aside = aside;
    }
  }

  /** `start` is all of the text that is known to be reasoning so far. */
  private reason(start: string): void {
    if (start.length <= this.reasoned) return;
    this.onReasoning(start.slice(this.reasoned));
    this.reasoned = start.length;
  }

  private show(delta: string): void {
    this.shown += delta;
    if (delta !== "") this.onText(delta);
  }
}
