import { randomUUID } from "node:crypto";
import { WorkflowNotFoundError } from "@temporalio/client";
import {
  type Commit,
  HOLD_LEASE_MS,
  type UpgradeReply,
  type UpgradeRequest,
  upgradeWire,
} from "../../contracts/upgrade.js";
import type { ClientContext } from "../context.js";
import { chainOf, type DescribedRun } from "../describe-run.js";

/** Keeps a run still for an upgrade, from `take` until `release`. */
export class Hold {
  private readonly token = randomUUID();
  private renewal?: NodeJS.Timeout;
  /** The requests that have been sent. They go one at a time, or a late renewal could follow the release. */
  private sent: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly context: ClientContext,
    private readonly run: DescribedRun,
  ) {}

  async take(): Promise<UpgradeReply> {
    const renew = (): Promise<UpgradeReply> => this.send({ type: "hold", token: this.token });
    // A renewal that fails shows when the hold has lapsed.
    this.renewal ??= setInterval(() => void renew().catch(() => {}), HOLD_LEASE_MS / 3);
    return renew();
  }

  commit(commit: Omit<Commit, "type" | "token">): Promise<UpgradeReply> {
    clearInterval(this.renewal);
    return this.send({ ...commit, type: "commit", token: this.token });
  }

  /** It never throws, since a hold ends with its lease in any case. */
  async release(): Promise<void> {
    clearInterval(this.renewal);
    await this.send({ type: "release", token: this.token }).catch(() => {});
  }

  private send(request: UpgradeRequest): Promise<UpgradeReply> {
    const { context, run } = this;
    const update = (): Promise<UpgradeReply> =>
      chainOf(context, run).executeUpdate<UpgradeReply, [UpgradeRequest]>(upgradeWire.request, { args: [request] });
    const reply = this.sent
      .then(() => context.temporal.withDeadline(Date.now() + HOLD_LEASE_MS, update))
      .catch((error) => (error instanceof WorkflowNotFoundError ? "ending" : Promise.reject(error)));
    this.sent = reply.catch(() => {});
    return reply;
  }
}
