import {
  abandonExternalTurn,
  type ExternalTurnRequest,
  type PermissionAnswer,
  runExternalTurn,
  type TurnProgress,
  type TurnResult,
} from "../../../contracts/agents/external-turn.js";
import type { Usage } from "../../../contracts/envelope.js";
import { wireBytes } from "../../../contracts/values.js";
import { retrying, runOperation } from "../../calls/retrying.js";
import { nonCancellable } from "../../context.js";
import type { Agent } from "../turn.js";
import { askPermission } from "./ask-permission.js";

/**
 * The agent's process is on one worker, but Temporal gives an activity to any. An answer is sent this many times in the
 * hope of reaching that worker, before another worker reloads the session.
 */
const OFFERS = 8;

export type TurnSpec = Omit<ExternalTurnRequest, "progress" | "workedMs" | "answered" | "denied" | "takeOver">;

/**
 * Runs one turn of an external agent, as one activity for each part between its permission requests. No activity runs
 * while a gate is open. The decisions are in history, so the turn can go on even if the agent's process is gone.
 */
export class ExternalTurn {
  private readonly denied: string[] = [];
  private workedMs = 0;

  constructor(
    private readonly agent: Agent,
    private readonly spec: TurnSpec,
    private progress: TurnProgress,
  ) {}

  async run(): Promise<Extract<TurnResult, { type: "ended" }>> {
    try {
      for (let answered: PermissionAnswer | undefined; ; ) {
        const result = await this.runUntilGate(answered);
        this.workedMs += result.workedMs;
        await this.advance(result.progress);
        if (result.type === "ended") return result;
        answered = await askPermission(this.agent, result.ask);
        if (!answered.approved) this.denied.push(answered.fingerprint);
      }
    } catch (error) {
      // Why the turn failed matters more than a failure to tidy up after it.
      await this.abandon().catch(() => {});
      throw error;
    }
  }

  private async runUntilGate(answered: PermissionAnswer | undefined): Promise<TurnResult> {
    const { ctx, step, adapter } = this.agent;
    const { spec, progress, workedMs, denied } = this;
    const { path, cancellation, execution } = ctx;
    const options = { path, cancellation, timeoutMs: spec.timeoutMs, taskQueue: step.taskQueue };
    const rules = { what: `the turn of "${adapter}"`, policy: step.retry, safe: step.retry !== undefined };
    for (let offer = 1; ; offer++) {
      const reply = await retrying(ctx, rules, (attempt) => {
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
  private async advance(progress: TurnProgress): Promise<void> {
    const before = this.progress.spend;
    this.progress = progress;
    const usage = { ...progress.spend.usage };
    for (const key of Object.keys(usage) as (keyof Usage)[]) usage[key] = (usage[key] ?? 0) - (before.usage[key] ?? 0);
    await this.agent.meter.charge({ nanoUsd: progress.spend.nanoUsd - before.nanoUsd, usage });
  }

  /**
   * Ends the agent's process, and charges what it has spent. It works through storage, and not on the step's task
   * queue, since that queue having no worker may be why the run was cancelled.
   */
  private async abandon(): Promise<void> {
    const { progress } = await runOperation(nonCancellable(this.agent.ctx), abandonExternalTurn, {
      turn: this.spec.turn,
    });
    if (progress !== undefined) await this.advance(progress);
  }
}
