// A run's text can be taken back, as when a call is lost with its worker, and a UI message's cannot. So after a reset
// nothing is sent while the new text repeats the old. If the two differ, the part that the page has is ended and marked
// as void, and the reply goes on in a new part.
import type { UIMessageChunk } from "ai";

/** Ends a void part, so that it does not pass for an answer on a page that does not read the mark. */
const BROKEN_OFF = " […]\n\n";

/** The text of one agent step, as text parts: one for each of its model's replies. */
export class ReplyText {
  /** The length of the step's text before the present reply. */
  private offset = 0;
  private said = "";
  private part?: { id: string; shown: string };

  constructor(private readonly newId: () => string) {}

  /** Line ends are held back, since those that only set the reply apart from the next are not to be shown. */
  add(text: string): Iterable<UIMessageChunk> {
    this.said += text;
    let end = this.said.length;
    while (this.said[end - 1] === "\n") end--;
    const wanted = this.said.slice(0, end);
    return this.part?.shown.startsWith(wanted) ? [] : this.show(wanted);
  }

  reset(keep: number): void {
    this.offset = Math.min(this.offset, keep);
    this.said = this.said.slice(0, keep - this.offset);
  }

  /** Ends the present reply. A run resets the text of one that is `"cut"`, but its thread keeps that, and so does the page. */
  *end(how: "whole" | "calls" | "cut"): Generator<UIMessageChunk> {
    if (how !== "cut") yield* this.show(how === "calls" ? this.said.replace(/\n\n$/, "") : this.said);
    if (this.part !== undefined) yield { type: "text-end", id: this.part.id };
    this.offset += this.said.length;
    this.said = "";
    this.part = undefined;
  }

  private *show(wanted: string): Generator<UIMessageChunk> {
    if (this.part !== undefined && !wanted.startsWith(this.part.shown)) {
      const { id } = this.part;
      yield { type: "text-delta", id, delta: BROKEN_OFF };
      yield { type: "text-end", id, providerMetadata: { perdure: { void: true } } };
      this.part = undefined;
    }
    const delta = wanted.slice(this.part?.shown.length);
    if (delta === "") return;
    const id = this.part?.id ?? this.newId();
    if (this.part === undefined) yield { type: "text-start", id };
    this.part = { id, shown: wanted };
    yield { type: "text-delta", id, delta };
  }
}
