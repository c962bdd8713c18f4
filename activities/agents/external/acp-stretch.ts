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
import { AgentProcess } from "./agent-process.js";
import type { CodingAgent } from "./find-adapter.js";
import type { Held } from "./holds.js";
import { LiveAgent } from "./live-agent.js";
import { AUTH_REQUIRED, describeError, openSession } from "./open-session.js";
import type { Permission } from "./permission.js";
import { promptBlocks } from "./prompt.js";
import { usageOf } from "./reply.js";
import { priceUnknown, type TurnUsage } from "./turn-usage.js";

export type Outcome = { permission: Permission } | { text: string; stopReason?: string };

/** One attempt at a coding agent's turn, from its start or its last gate, to its next gate or its end. */
export class AcpStretch {
  readonly live: LiveAgent;
  private readonly cwd: string;
  /** The fingerprint of a request that was approved in a process that has gone. It allows that request once. */
  private grant?: string;

  constructor(
    private readonly agent: CodingAgent,
    private readonly request: ExternalTurnRequest,
    private readonly tally: TurnUsage,
    private readonly held?: Held,
  ) {
    if (request.capped && tally.price === undefined && agent.reportsCost === undefined) {
      throw priceUnknown(
        request.adapter,
        "is not known to report its cost (an ACP command that does has `reportsCost`)",
      );
    }
    this.cwd = resolve(request.cwd ?? ".");
    this.live = held?.agent ?? new LiveAgent(new AgentProcess(request.adapter, agent, this.cwd), new Redactor(agent));
  }

  async run(storage: Storage, signal: AbortSignal): Promise<Outcome> {
    const { live, held, request } = this;
    if (held === undefined) await this.start(storage, signal);
    else held.permission.answer(request.answered?.approved === true);
    live.onUpdate = () => void this.count();

    for (;;) {
      const next = await live.next();
      await this.count("permission" in next);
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
    await this.live.leave();
    if (this.live.onUpdate !== undefined) await this.count(false);
  }

  /** Ends the process, and gives what to fail with. */
  async fail(error: unknown): Promise<unknown> {
    const hungUp = !this.live.isAlive;
    await this.close();
    if (RunError.is(error) || error instanceof FaultError) return error;
    const { process, redactor } = this.live;
    const { adapter } = this.request;
    const said = clip(redactor.maskError(describeError(error)), 1_500);
    if (error instanceof RequestError && error.code === AUTH_REQUIRED) {
      const key = this.agent.keyVariable ?? "its key";
      return new RunError("no_route", `"${adapter}" is not logged in: ${said}. Set ${key} for the worker, or log in.`);
    }
    const what =
      hungUp && !(error instanceof RequestError)
        ? `exited with status ${await process.exited} (${said})`
        : `failed: ${said}`;
    const stderr = await process.lastWords(redactor);
    const message = `"${adapter}" ${what}${stderr && `. Its stderr ends:\n${stderr}`}`;
    return new FaultError({ code: "agent_failed", message, retryable: "if-safe" });
  }

  private async start(storage: Storage, signal: AbortSignal): Promise<void> {
    const { live, request, tally, cwd } = this;
    const sessionId = await openSession(live, request, { tally, cwd });
    const { begun } = tally.progress;
    const blocks = await promptBlocks(request, { storage, begun, abilities: live.abilities });
    if (this.agent.reportsCost === "process") await tally.note({ reported: 0 });
    // Another step may have gone on with the session, and paid for that, since the total that this one inherited.
    else if (!begun && live.totalUsd) await tally.note({ reported: Math.round(live.totalUsd * NANO_PER_USD) });
    signal.throwIfAborted();
    await tally.countPrompt();
    if (request.answered?.approved) this.grant = request.answered.fingerprint;
    live.prompt(sessionId, blocks);
  }

  private async count(working = true): Promise<void> {
    const { tally, live } = this;
    const total = live.totalUsd ?? 0;
    const isNews = total > 0 && Math.round(total * NANO_PER_USD) !== tally.progress.reported;
    const writes = [isNews && tally.countTotal(total), working && !tally.progress.begun && tally.note({ begun: true })];
    // A note that cannot be written is no reason to stop a turn that is going well.
    await Promise.allSettled(writes);
  }

  /** Gives `undefined` for a request that needs a person. */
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

  private async end(response: unknown): Promise<Outcome> {
    const { live, tally, request } = this;
    const usage = usageOf(response);
    if (usage !== undefined) await tally.countTokens(usage);
    const given = isRecord(response) ? (response.stopReason ?? undefined) : undefined;
    const stopReason = given === undefined ? undefined : clip(live.redactor.mask(String(given)), 100);

    // An agent that does not know its model's price reports a total of nothing.
    const { price } = tally;
    const known = price === undefined ? Boolean(live.totalUsd) : "perTurn" in price || usage !== undefined;
    if (request.capped && !known && (stopReason ?? "end_turn") === "end_turn") {
      throw priceUnknown(
        request.adapter,
        `reported no ${price === undefined ? "cost in dollars" : "tokens"} for its turn`,
      );
    }
    return { text: live.redactor.mask(live.reply.text), stopReason };
  }
}
