import { resolve } from "node:path";
import { RequestError } from "@agentclientprotocol/sdk";
import type { ExternalTurnRequest } from "../../../contracts/agents/external-turn.js";
import { RunError } from "../../../contracts/errors.js";
import { isRecord } from "../../../contracts/json.js";
import { NANO_PER_USD } from "../../../contracts/spend.js";
import { clip } from "../../../contracts/text.js";
import type { Storage } from "../../../storage/storage.js";
import { FaultError } from "../../handler.js";
import { Redactor } from "../../redactor.js";
import { AcpClient } from "./acp-client.js";
import { AgentProcess } from "./agent-process.js";
import type { CodingAgent } from "./find-adapter.js";
import { AUTH_REQUIRED, describeError, openSession } from "./open-session.js";
import type { Permission } from "./permission.js";
import { promptBlocks } from "./prompt.js";
import { usageOf } from "./reply.js";
import { priceUnknown, type TurnUsage } from "./turn-usage.js";
import type { WaitingAgent } from "./waiting-agents.js";

export type AcpAttemptResult = { permission: Permission } | { text: string; stopReason?: string };

/** One attempt at a coding agent's turn: from the turn's start or its last gate, to its next gate or its end. */
export class AcpAttempt {
  readonly acp: AcpClient;
  private readonly cwd: string;
  /** The fingerprint of a request that was approved after its process had gone. The same request is allowed once. */
  private grant?: string;

  constructor(
    private readonly agent: CodingAgent,
    private readonly request: ExternalTurnRequest,
    private readonly turnUsage: TurnUsage,
    private readonly waiting?: WaitingAgent,
  ) {
    if (request.capped && turnUsage.price === undefined && agent.reportsCost === undefined) {
      throw priceUnknown(
        request.adapter,
        "is not known to report its cost (an ACP command that does has `reportsCost`)",
      );
    }
    this.cwd = resolve(request.cwd ?? ".");
    this.acp = waiting?.agent ?? new AcpClient(new AgentProcess(request.adapter, agent, this.cwd), new Redactor(agent));
  }

  async run(storage: Storage, signal: AbortSignal): Promise<AcpAttemptResult> {
    const { acp, waiting, request } = this;
    if (waiting === undefined) await this.start(storage, signal);
    else waiting.permission.answer(request.answered?.approved === true);
    acp.onUpdate = () => void this.saveProgress();

    for (;;) {
      const next = await acp.next();
      await this.saveProgress("permission" in next);
      // Nothing is allowed once the attempt has been given up.
      signal.throwIfAborted();
      if ("error" in next) throw next.error;
      if ("response" in next) return this.end(next.response);
      const allowed = this.decide(next.permission);
      if (allowed === undefined) return next;
      next.permission.answer(allowed);
    }
  }

  /** Ends the process, and counts what it has reported by then. */
  async close(): Promise<void> {
    await this.acp.close();
    if (this.acp.onUpdate !== undefined) await this.saveProgress(false);
  }

  /** Ends the process, and returns the error that the attempt should fail with. */
  async fail(error: unknown): Promise<unknown> {
    const disconnected = !this.acp.isAlive;
    await this.close();
    if (RunError.is(error) || error instanceof FaultError) return error;
    const { process, redactor } = this.acp;
    const { adapter } = this.request;
    const reason = clip(redactor.maskError(describeError(error)), 1_500);
    if (error instanceof RequestError && error.code === AUTH_REQUIRED) {
      const key = this.agent.keyVariable ?? "its key";
      return new RunError(
        "no_route",
        `"${adapter}" is not logged in: ${reason}. Set ${key} for the worker, or log in.`,
      );
    }
    const what =
      disconnected && !(error instanceof RequestError)
        ? `exited with status ${await process.exited} (${reason})`
        : `failed: ${reason}`;
    const stderr = await process.stderrExcerpt(redactor);
    const message = `"${adapter}" ${what}${stderr && `. Its stderr ends:\n${stderr}`}`;
    return new FaultError({ code: "agent_failed", message, retryable: "if-safe" });
  }

  private async start(storage: Storage, signal: AbortSignal): Promise<void> {
    const { acp, request, turnUsage, cwd } = this;
    const sessionId = await openSession(acp, request, { turnUsage, cwd });
    const { begun } = turnUsage.progress;
    const blocks = await promptBlocks(request, { storage, begun, capabilities: acp.capabilities });
    if (this.agent.reportsCost === "process") await turnUsage.save({ reported: 0 });
    // Since this step inherited the session's total, another step may have continued the session and paid for that.
    else if (!begun && acp.totalUsd) await turnUsage.save({ reported: Math.round(acp.totalUsd * NANO_PER_USD) });
    signal.throwIfAborted();
    await turnUsage.countPrompt();
    if (request.answered?.approved) this.grant = request.answered.fingerprint;
    acp.prompt(sessionId, blocks);
  }

  private async saveProgress(working = true): Promise<void> {
    const { turnUsage, acp } = this;
    const total = acp.totalUsd ?? 0;
    const hasChanged = total > 0 && Math.round(total * NANO_PER_USD) !== turnUsage.progress.reported;
    const writes = [
      hasChanged && turnUsage.countTotal(total),
      working && !turnUsage.progress.begun && turnUsage.save({ begun: true }),
    ];
    // A failure to save progress is no reason to stop a turn that is going well.
    await Promise.allSettled(writes);
  }

  /** Returns whether the step's policy and earlier answers allow a request, or `undefined` if it needs a person. */
  private decide(permission: Permission): boolean | undefined {
    const { adapter, policy, denied } = this.request;
    const asked = `"${adapter}" asked for permission (${permission.title})`;
    if (policy.awaiting === "fail")
      throw new RunError("permission_denied", `${asked}, and the step's policy is "fail"`);
    if (denied.includes(permission.fingerprint)) return false;
    if (!permission.canBeAllowed)
      throw new RunError("permission_denied", `${asked}, with no way to allow it only once`);
    if (policy.awaiting === "auto-allow") return true;
    if (permission.fingerprint !== this.grant) return undefined;
    this.grant = undefined;
    return true;
  }

  private async end(response: unknown): Promise<AcpAttemptResult> {
    const { acp, turnUsage, request } = this;
    const usage = usageOf(response);
    if (usage !== undefined) await turnUsage.countTokens(usage);
    const given = isRecord(response) ? (response.stopReason ?? undefined) : undefined;
    const stopReason = given === undefined ? undefined : clip(acp.redactor.mask(String(given)), 100);

    // An agent that does not know its model's price reports a total of 0, which therefore counts as unknown.
    const { price } = turnUsage;
    const known = price === undefined ? Boolean(acp.totalUsd) : "perTurn" in price || usage !== undefined;
    if (request.capped && !known && (stopReason ?? "end_turn") === "end_turn") {
      throw priceUnknown(
        request.adapter,
        `reported no ${price === undefined ? "cost in dollars" : "tokens"} for its turn`,
      );
    }
    return { text: acp.redactor.mask(acp.reply.answer), stopReason };
  }
}
