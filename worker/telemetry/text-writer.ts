import { setTimeout as sleep } from "node:timers/promises";
import { Context } from "@temporalio/activity";
import type { StopReason } from "../../contracts/agents/stop-reasons.js";
import { type CallText, isWatched, putCallText } from "../../storage/live-text.js";
import type { Storage } from "../../storage/storage.js";

/** The first text waits only for what arrives with it, so that a reply that comes all at once is written once. */
const FIRST_PAUSE_MS = 5;
const WRITE_INTERVAL_MS = 100;
/** A client that starts a run asks to watch it a moment later, so the pause between two looks grows to this. */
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
  private hasNews = false;

  constructor(
    private readonly storage: Storage,
    private readonly step: string,
    { turn, generation, replaces, thread }: Pick<CallText, "turn" | "generation" | "replaces" | "thread">,
  ) {
    this.state = { v: 1, turn, generation, replaces, thread, startedAt: Date.now(), text: "" };
  }

  text(delta: string, anew = false): void {
    if (this.ended.signal.aborted) return;
    if (anew) Object.assign(this.state, { text: "", restarted: true, writes: [] });
    this.state.text += delta;
    this.changed();
  }

  reasoning(delta: string): void {
    if (this.ended.signal.aborted || delta === "") return;
    this.state.reasoning = (this.state.reasoning ?? "") + delta;
    this.changed();
  }

  end(end: { reason?: StopReason } | { fault: unknown }): void {
    const { state } = this;
    this.ended.abort();
    if ("fault" in end) state.text = "";
    else state.ended = end.reason === "max_tokens" || end.reason === "pause" ? "cut" : "whole";
    // What the model says after its tools have run is another paragraph.
    if ("reason" in end && end.reason === "tool_calls" && state.text !== "") state.text += "\n\n";
    const discardsEarlierText = state.replaces || (state.turn > 0 && state.generation === 0);
    if (state.text === "" && state.reasoning === undefined && state.writes === undefined && !discardsEarlierText)
      return;
    this.written = Promise.resolve(this.relaying).then(() => this.write());
  }

  private changed(): void {
    this.hasNews = true;
    this.relaying ??= this.relay();
  }

  private async relay(): Promise<void> {
    const { signal } = this.ended;
    let watched = false;
    for (let pause = FIRST_PAUSE_MS; ; pause = watched ? WRITE_INTERVAL_MS : Math.min(4 * pause, WATCHER_POLL_MS)) {
      await sleep(pause, undefined, { signal }).catch(() => undefined);
      if (signal.aborted) return;
      watched ||= await isWatched(this.storage, this.runId).catch(() => false);
      if (watched && !signal.aborted && this.hasNews) await this.write();
    }
  }

  /** The text is only for display, so a failed write does not fail the call. */
  private write(): Promise<void> {
    this.hasNews = false;
    const { storage, runId, step, call, state } = this;
    state.writes = [...(state.writes ?? []), [Date.now(), state.text.length, state.reasoning?.length ?? 0]];
    return putCallText(storage, { runId, step }, call, state).catch(() => undefined);
  }
}
