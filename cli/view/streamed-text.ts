import { note, oneLine, printable } from "../print.js";
import { style } from "../style.js";
import { plural } from "./format.js";

/** Another agent's text is printed once the active agent has produced none for this long. */
const IDLE_MS = 2_000;

/** Every line of an agent's begins with this, so that none can pass for a line of ours. */
const MARGIN = "  │ ";

interface AgentText {
  text: string;
  printed: string;
}

function sharedLength(a: string, b: string): number {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

/**
 * Prints agents' text on stderr, one agent at a time. Printed text cannot be erased, so after a reset nothing is
 * printed while the new text repeats the old. If the two differ, a line says how much of the old text was dropped.
 */
export class StreamedText {
  private readonly replies = new Map<string, AgentText>();
  private readonly ownWrite = process.stderr.write;
  private readonly timer = setInterval(() => this.printPending(), IDLE_MS / 4);
  /** The step whose text is being printed, and when it last printed some. */
  private active?: { step: string; at: number };
  /** The step whose text is the last thing on stderr, and so needs no new heading. */
  private lastPrintedStep?: string;
  private inLine = false;

  constructor() {
    // Whatever else is written starts on a line of its own.
    process.stderr.write = (...args) => {
      if (args[0].length > 0) this.endLine();
      return Reflect.apply(this.ownWrite, process.stderr, args);
    };
  }

  add(step: string, text: string): void {
    const reply = this.replies.get(step) ?? { text: "", printed: "" };
    reply.text += text;
    this.replies.set(step, reply);
    this.printPending();
  }

  reset(step: string, keep: number): void {
    const reply = this.replies.get(step);
    if (reply !== undefined) reply.text = reply.text.slice(0, keep);
  }

  end(step: string): void {
    const reply = this.replies.get(step);
    if (reply !== undefined) this.print(step, reply, true);
    this.replies.delete(step);
    if (this.active?.step === step) this.active = undefined;
  }

  close(): void {
    clearInterval(this.timer);
    this.endLine();
    process.stderr.write = this.ownWrite;
  }

  private printPending(): void {
    for (const [step, reply] of this.replies) {
      const { active } = this;
      const free = active === undefined || active.step === step || Date.now() - active.at > IDLE_MS;
      if (free && this.print(step, reply, false)) this.active = { step, at: Date.now() };
    }
  }

  private print(step: string, reply: AgentText, final: boolean): boolean {
    const { text, printed } = reply;
    if (text === printed || (!final && printed.startsWith(text))) return false;
    let from = printed.length;
    if (!text.startsWith(printed)) {
      // Printing resumes at the start of the first word that differs.
      from = sharedLength(text, printed);
      while (from > 0 && /\S/.test(text.charAt(from - 1))) from--;
      const voided = plural(printed.length - from, "character");
      note(style.yellow(`  ↻ ${oneLine(step)}: its last ${voided} above came from a reply that was dropped`));
      this.lastPrintedStep = step;
    }
    reply.printed = text;
    if (this.lastPrintedStep !== step) note(style.dim(`  ${oneLine(step)}`));
    this.lastPrintedStep = step;
    for (const piece of text.slice(from).match(/[^\n]*\n|[^\n]+/g) ?? []) {
      this.write(`${this.inLine ? "" : style.dim(MARGIN)}${piece}`);
      this.inLine = !piece.endsWith("\n");
    }
    return true;
  }

  private endLine(): void {
    if (this.inLine) this.write("\n");
    this.inLine = false;
    this.lastPrintedStep = undefined;
  }

  private write(text: string): void {
    this.ownWrite.call(process.stderr, printable(text, process.stderr));
  }
}
