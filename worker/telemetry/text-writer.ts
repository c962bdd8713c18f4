import { setTimeout as sleep } from "node:timers/promises";
import { Context } from "@temporalio/activity";
import type { StopReason } from "../../contracts/agents/stop-reasons.js";
import { type CallText, isWatched, putCallText } from "../../storage/live-text.js";
import type { Storage } from "../../storage/storage.js";

const WRITE_INTERVAL_MS = 100;
const WATCHER_POLL_MS = 1_000;

/** Writes the current activity's model text to storage: at its end, and as it arrives while a client is watching. */
export class TextWriter {
  /** Resolves once the last text has been written, or could not be. It never rejects. */
  written: Promise<void> = Promise.resolve();
  private readonly runId = Context.current().info.workflowExecution?.runId ?? "";
  private readonly call = Number(Context.current().info.activityId);
  private readonly state: CallText;
  private readonly ended = new AbortController();
  private relaying?: Promise<void>;
  private shown = 0;

  constructor(
    private readonly storage: Storage,
    private readonly step: string,
    { turn, generation, replaces }: Pick<CallText, "turn" | "generation" | "replaces">,
  ) {
    this.state = { v: 1, turn, generation, replaces, startedAt: Date.now(), text: "" };
  }

  text(delta: string, anew = false): void {
    if (this.ended.signal.aborted) return;
    if (anew) Object.assign(this.state, { text: "", restarted: true });
    this.state.text += delta;
    this.relaying ??= this.relay();
  }

  end(end: { reason?: StopReason } | { fault: unknown }): void {
    const { state } = this;
    this.ended.abort();
    if ("fault" in end) state.text = "";
    else state.ended = end.reason === "max_tokens" || end.reason === "pause" ? "cut" : "whole";
    // What the model says after its tools have run is another paragraph.
    if ("reason" in end && end.reason === "tool_calls" && state.text !== "") state.text += "\n\n";
    const discardsEarlierText = state.replaces || (state.turn > 0 && state.generation === 0);
    if (state.text === "" && this.shown === 0 && !discardsEarlierText) return;
    this.written = Promise.resolve(this.relaying).then(() => this.write());
  }

  private async relay(): Promise<void> {
    const { signal } = this.ended;
    let watched = false;
    for (let pause = WRITE_INTERVAL_MS; ; pause = watched ? WRITE_INTERVAL_MS : WATCHER_POLL_MS) {
      await sleep(pause, undefined, { signal }).catch(() => undefined);
      if (signal.aborted) return;
      watched ||= await isWatched(this.storage, this.runId).catch(() => false);
      if (watched && !signal.aborted && this.state.text.length > this.shown) await this.write();
    }
  }

  /** The text is only for display, so a failed write does not fail the call. */
  private write(): Promise<void> {
    this.shown = this.state.text.length;
    const { storage, runId, step, call, state } = this;
    return putCallText(storage, { runId, step }, call, state).catch(() => undefined);
  }
}
