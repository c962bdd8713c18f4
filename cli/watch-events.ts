import type { ClientContext } from "../client/context.js";
import { stream } from "../client/stream/stream.js";
import type { Envelope } from "../contracts/envelope.js";
import { messageOf } from "../contracts/errors.js";
import { note, oneLine } from "./print.js";
import { style } from "./style.js";
import { count } from "./view/format.js";
import { isUnderWay, stepLine } from "./view/step-line.js";
import { StreamedText } from "./view/streamed-text.js";

/** A fan-out's items after this many get no lines of their own, and are only counted on their step's line. */
const SHOWN_ITEMS = 50;

const holdsLaterItems = (childId: string): boolean => Number(/\[\d+-(\d+)\]$/.exec(childId)?.[1]) >= SHOWN_ITEMS;

/** Prints a run's stream on stderr: a line for each step that ends, at any depth, and agents' text as it arrives. */
export class LiveEvents {
  /** Resolves once all has been printed. It never rejects. */
  readonly ended: Promise<void>;
  private readonly text = new StreamedText();
  private readonly closer = new AbortController();
  private failed = false;

  constructor(context: ClientContext, runId: string, interrupted: AbortSignal) {
    const signal = AbortSignal.any([interrupted, this.closer.signal]);
    this.ended = this.print(context, runId, signal).catch((error) => {
      this.failed = !signal.aborted;
      // The command itself reports a wrong run id or an unreachable server.
      if (this.failed && !/^(unknown_|server_|input_)/.test(error?.code)) {
        note(`${style.yellow("!")} Live events have stopped: ${oneLine(messageOf(error))}`);
      }
    });
  }

  /** Returns the envelope without its ended steps, since this class prints their lines. */
  withoutEnded(envelope: Envelope): Envelope {
    return this.failed ? envelope : { ...envelope, steps: envelope.steps.filter(isUnderWay) };
  }

  async close(): Promise<void> {
    this.closer.abort();
    await this.ended;
    this.text.close();
  }

  private async print(context: ClientContext, runId: string, signal: AbortSignal): Promise<void> {
    for await (const event of stream(context, runId, { signal }, holdsLaterItems)) {
      if (event.type === "text") this.text.add(event.step, event.text);
      else if (event.type === "text_reset") this.text.reset(event.step, event.keep);
      else if (event.type === "omitted")
        note(style.dim(`  ${count(event.count)} starts and ends of steps are not shown`));
      else if (event.type === "step_ended") {
        this.text.end(event.step);
        note(stepLine(event.record));
      }
    }
  }
}
