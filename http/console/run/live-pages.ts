// A live page is rendered on the server, once for all who have the same view of a run. Each viewer is sent the lines that
// differ from those that it has, so one who is slow skips ahead, and nothing is queued for it.
import { EventEmitter, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { type DescribedRun, describeRun, firstHistoryOf } from "../../../client/describe-run.js";
import { RunError } from "../../../contracts/errors.js";
import type { ConsoleContext } from "../context.js";
import { followDraft } from "./follow-draft.js";
import { type LinePatch, linePatch } from "./line-patch.js";
import { type RunReading, readRun } from "./read-run.js";
import { runContent } from "./run-page.js";
import type { View } from "./view.js";

/** Between two readings, and between two renderings for an agent's text. */
const PAUSE_MS = { reading: 500, text: 80 };

/** How long a reading waits for children. What comes later is in the next one. */
const PATIENCE_MS = 2_000;

interface Frame {
  lines: string[];
  final: boolean;
  /** The message that leads to this frame from the one before. */
  message: string;
  number: number;
}

/** What the page's script is sent. After a `final` one it does not connect again. */
const messageOf = (patch: LinePatch, final: boolean): string => `data: ${JSON.stringify({ patch, final })}`;

class LivePage {
  viewers = 0;
  frame?: Frame;
  failure?: unknown;
  readonly changes = new EventEmitter().setMaxListeners(0);
  readonly closer = new AbortController();
  private reading?: RunReading;
  private draft?: string;
  private isDrafting = false;
  private rendering?: NodeJS.Timeout;

  constructor(
    private readonly site: ConsoleContext,
    private readonly view: View,
    private readonly mayOperate: boolean,
  ) {}

  async follow(first: DescribedRun): Promise<void> {
    const { context, reader } = this.site;
    const { signal } = this.closer;
    try {
      for (let run = first; ; run = await context.call(() => describeRun(context, first.workflowId))) {
        // The viewers may see this run, but not a later one that has taken its id.
        if (firstHistoryOf(run) !== firstHistoryOf(first))
          throw new RunError("unknown_run", "another run has taken this id");
        const began = Date.now();
        const reading = await context.call(async () => readRun(reader, await reader.root(run), this.view, PATIENCE_MS));
        this.reading = { ...reading, transcript: reading.transcript ?? this.reading?.transcript };
        this.render();
        if (this.reading.final) return;
        void this.followDraft(this.reading);
        // A query takes the worker's time from the run, so a run that is slow to answer is asked less often.
        await sleep(Math.max(PAUSE_MS.reading, Date.now() - began), undefined, { signal });
      }
    } catch (error) {
      this.failure = error;
      this.closer.abort();
      clearTimeout(this.rendering);
      this.changes.emit("change");
    }
  }

  private async followDraft({ steps }: RunReading): Promise<void> {
    const { record, holder } = steps.get(this.view.step ?? "") ?? {};
    if (this.isDrafting || holder === undefined || record?.type !== "agent" || record.status !== "running") return;
    this.isDrafting = true;
    try {
      for await (const draft of followDraft(this.site.context, holder, record.id, this.closer.signal)) {
        this.draft = draft;
        this.rendering ??= setTimeout(() => this.render(), PAUSE_MS.text);
      }
    } catch {
      // The next reading tries again, and the transcript has each reply once it has ended.
    }
    this.isDrafting = false;
  }

  private render(): void {
    clearTimeout(this.rendering);
    this.rendering = undefined;
    const { site, view, mayOperate, draft, frame: before } = this;
    const reading = this.reading as RunReading;
    const lines = runContent({ urls: site.urls, reading, view, mayOperate, draft }).split("\n");
    const { final } = reading;
    if (final === before?.final && lines.join("\n") === before.lines.join("\n")) return;
    const message = messageOf(linePatch(before?.lines ?? [], lines), final);
    this.frame = { lines, final, message, number: (before?.number ?? 0) + 1 };
    this.changes.emit("change");
  }
}

/** Keeps the pages of runs live for their viewers. It checks no permission. */
export class LivePages {
  private readonly pages = new Map<string, LivePage>();

  constructor(private readonly site: ConsoleContext) {}

  /** Yields the messages that keep one viewer's page up to date, until it will change no more. */
  async *subscribe(root: DescribedRun, view: View, mayOperate: boolean, signal: AbortSignal): AsyncGenerator<string> {
    const key = JSON.stringify([firstHistoryOf(root), view, mayOperate]);
    const shared = this.pages.get(key);
    const page = shared && shared.failure === undefined ? shared : new LivePage(this.site, view, mayOperate);
    this.pages.set(key, page);
    if (page.viewers++ === 0) void page.follow(root);
    try {
      for (let sent: Frame | undefined; !sent?.final; ) {
        while (page.frame === sent && page.failure === undefined) await once(page.changes, "change", { signal });
        if (page.failure !== undefined) throw page.failure;
        const frame = page.frame as Frame;
        const isNext = frame.number === (sent?.number ?? 0) + 1;
        yield isNext ? frame.message : messageOf(linePatch(sent?.lines ?? [], frame.lines), frame.final);
        sent = frame;
      }
    } finally {
      if (--page.viewers === 0) {
        page.closer.abort();
        if (this.pages.get(key) === page) this.pages.delete(key);
      }
    }
  }
}
