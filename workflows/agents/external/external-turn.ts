import {
  type Answered,
  abandonExternalTurn,
  type ExternalTurnRequest,
  type Progress,
  runExternalTurn,
  type Stretch,
} from "../../../contracts/agents/external-turn.js";
import type { Usage } from "../../../contracts/envelope.js";
import { wireBytes } from "../../../contracts/values.js";
import { perform, retrying } from "../../calls/retrying.js";
import type { Agent } from "../turn.js";
import { askPermission } from "./ask-permission.js";

/** Temporal gives an activity to any worker, so an answer is offered this often to the one whose process asked. */
const OFFERS = 8;

export type TurnSpec = Omit<ExternalTurnRequest, "progress" | "workedMs" | "answered" | "denied" | "takeOver">;

/**
 * Drives one turn through its gates. No activity runs while a gate is open: the decisions live in history, and the
 * agent's process, if it is still there, is only a shortcut.
 */
export class ExternalTurn {
  private readonly denied: string[] = [];
  private workedMs = 0;

  constructor(
    private readonly agent: Agent,
    private readonly spec: TurnSpec,
    private progress: Progress,
  ) {}

  async run(): Promise<Extract<Stretch, { type: "ended" }>> {
    try {
      for (let answered: Answered | undefined; ; ) {
        const stretch = await this.nextStretch(answered);
        this.workedMs += stretch.workedMs;
        await this.advance(stretch.progress);
        if (stretch.type === "ended") return stretch;
        answered = await askPermission(this.agent, stretch.ask);
        if (!answered.approved) this.denied.push(answered.fingerprint);
      }
    } catch (error) {
      // Why the turn failed matters more than a failure to tidy up after it.
      await this.abandon().catch(() => {});
      throw error;
    }
  }

  private async nextStretch(answered: Answered | undefined): Promise<Stretch> {
    const { place, step, adapter } = this.agent;
    const { spec, progress, workedMs, denied } = this;
    const { path, cancellation, execution } = place;
    const options = { path, cancellation, timeoutMs: spec.timeoutMs, taskQueue: step.taskQueue };
    const rules = { what: `the turn of "${adapter}"`, policy: step.retry, safe: step.retry !== undefined };
    for (let offer = 1; ; offer++) {
      const reply = await retrying(place, rules, (attempt) => {
        // An attempt that was lost or that failed may have used the approval, so the next one has to ask again.
        if (attempt > 1 && answered?.approved) answered = undefined;
        const takeOver = answered === undefined || attempt > 1 || offer > OFFERS;
        const request = { ...spec, progress, workedMs, denied: [...denied], answered, takeOver };
        return execution.host.call(runExternalTurn, request, { ...options, bytes: wireBytes(spec.prompt) });
      });
      if (reply.type !== "elsewhere") return reply;
    }
  }

  /** Charges what has been spent since the last time. */
  private async advance(progress: Progress): Promise<void> {
    const before = this.progress.spend;
    this.progress = progress;
    const usage = { ...progress.spend.usage };
    for (const key of Object.keys(usage) as (keyof Usage)[]) usage[key] = (usage[key] ?? 0) - (before.usage[key] ?? 0);
    await this.agent.meter.charge({ nanoUsd: progress.spend.nanoUsd - before.nanoUsd, usage });
  }

  /** It works through storage, so it needs no worker of the step's own queue, which may be why the run was cancelled. */
  private async abandon(): Promise<void> {
    const { place } = this.agent;
    const shielded = { ...place, cancellation: place.execution.lifetime };
    const { progress } = await perform(shielded, abandonExternalTurn, { turn: this.spec.turn });
    if (progress !== undefined) await this.advance(progress);
  }
}
