import { note, oneLine, printable } from "../print.js";
import { style } from "../style.js";
import { plural } from "./format.js";

/** An agent that has been silent for this long gives way to another. */
const SILENCE_MS = 2_000;

/** Every line of an agent's begins with this, so that none can pass for a line of ours. */
const MARGIN = "  │ ";

interface Reply {
  text: string;
  printed: string;
}

function sharedLength(a: string, b: string): number {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

/**
 * Prints agents' text on stderr, one agent at a time. What is printed cannot be taken back, so after a reset nothing
 * is printed for as long as the new text repeats it, and a line says so if the two part.
 */
export class StreamedText {
  private readonly replies = new Map<string, Reply>();
  private readonly ownWrite = process.stderr.write;
  private readonly timer = setInterval(() => this.offer(), SILENCE_MS / 4);
  /** The step that has the floor, and the one whose text is the last thing on stderr. */
  private speaker?: { step: string; at: number };
  private headed?: string;
  private inLine = false;

  constructor() {
    // Whatever else is written starts on a line of its own.
    process.stderr.write = (...args) => {
      if (args[0].length > 0) this.breakOff();
      return Reflect.apply(this.ownWrite, process.stderr, args);
    };
  }

  add(step: string, text: string): void {
    const reply = this.replies.get(step) ?? { text: "", printed: "" };
    reply.text += text;
    this.replies.set(step, reply);
    this.offer();
  }

  reset(step: string, keep: number): void {
    const reply = this.replies.get(step);
    if (reply !== undefined) reply.text = reply.text.slice(0, keep);
  }

  end(step: string): void {
    const reply = this.replies.get(step);
    if (reply !== undefined) this.print(step, reply, true);
    this.replies.delete(step);
    if (this.speaker?.step === step) this.speaker = undefined;
  }

  close(): void {
    clearInterval(this.timer);
    this.breakOff();
    process.stderr.write = this.ownWrite;
  }

  private offer(): void {
    for (const [step, reply] of this.replies) {
      const { speaker } = this;
      const free = speaker === undefined || speaker.step === step || Date.now() - speaker.at > SILENCE_MS;
      if (free && this.print(step, reply, false)) this.speaker = { step, at: Date.now() };
    }
  }

  private print(step: string, reply: Reply, final: boolean): boolean {
    const { text, printed } = reply;
    if (text === printed || (!final && printed.startsWith(text))) return false;
    let from = printed.length;
    if (!text.startsWith(printed)) {
      // From the start of the word in which they part.
      from = sharedLength(text, printed);
      while (from > 0 && /\S/.test(text.charAt(from - 1))) from--;
      const voided = plural(printed.length - from, "character");
      note(style.yellow(`  ↻ ${oneLine(step)}: its last ${voided} above came from a reply that was dropped`));
      this.headed = step;
    }
    reply.printed = text;
    if (this.headed !== step) note(style.dim(`  ${oneLine(step)}`));
    this.headed = step;
    for (const piece of text.slice(from).match(/[^\n]*\n|[^\n]+/g) ?? []) {
      this.write(`${this.inLine ? "" : style.dim(MARGIN)}${piece}`);
      this.inLine = !piece.endsWith("\n");
    }
    return true;
  }

  private breakOff(): void {
    if (this.inLine) this.write("\n");
    this.inLine = false;
    this.headed = undefined;
  }

  private write(text: string): void {
    this.ownWrite.call(process.stderr, printable(text, process.stderr));
  }
}
