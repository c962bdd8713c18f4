import { messageOf } from "../../contracts/errors.js";
import { type Commit, HOLD_LEASE_MS, type UpgradeReply, type UpgradeRequest } from "../../contracts/upgrade.js";
import { CancellationToken } from "../cancellation.js";
import { type Checkpoint, isIdle, type NextHistory } from "../checkpoints/checkpoint.js";
import { nonCancellable, rootContext } from "../context.js";
import type { RootExecution } from "../execution/root-execution.js";
import { claimsOf } from "./standing.js";

/**
 * The old code's part in [an upgrade](../../contracts/upgrade.ts): it holds the run for one client, and continues as new
 * when that commits. It does as little as it can, since no later release can mend the bundle that a run is on.
 */
export class Departure {
  /** The token of the client that holds the run, and what cancels the timer of its lease. */
  private hold?: { token: string; lease: CancellationToken };
  private leaving = false;

  /** `origin` is the checkpoint from which this history has gone on. */
  constructor(
    private readonly root: RootExecution,
    private readonly next: NextHistory,
    private readonly origin?: Checkpoint,
  ) {}

  request(request: UpgradeRequest): UpgradeReply {
    const { cancellation, lifecycle } = this.root;
    if (cancellation.cancelled || lifecycle.ending !== undefined) return "ending";
    const isHolder = this.hold?.token === request.token;
    if (this.leaving) return isHolder && request.type === "commit" ? "done" : "taken";
    if (this.hold !== undefined && !isHolder) return "taken";
    if (request.type === "commit") return isHolder ? this.commit(request) : "moved";
    if (request.type === "hold") this.renew(request.token);
    else this.release();
    return "done";
  }

  private renew(token: string): void {
    const { root } = this;
    this.hold?.lease.cancel();
    const lease = new CancellationToken();
    this.hold = { token, lease };
    root.setTimer(HOLD_LEASE_MS, "held for an upgrade", lease, () => void (lease.cancelled || this.release()));
    root.pause.hold(true);
  }

  private release(): void {
    this.hold?.lease.cancel();
    this.hold = undefined;
    this.root.pause.hold(false);
  }

  private commit(commit: Commit): UpgradeReply {
    const { revision, atRest, router } = this.root;
    // Whoever has decided meanwhile was shown the old question.
    if (revision !== commit.revision || !atRest || commit.changed.some((path) => router.holdsDecisionFor(path)))
      return "moved";
    this.leaving = true;
    this.hold?.lease.cancel();
    void this.leave(commit)
      .catch((error) => this.root.log("error", `the run could not be upgraded, and goes on: ${messageOf(error)}`))
      .then(() => {
        this.leaving = false;
        this.release();
      });
    return "done";
  }

  /** It returns only if a cancellation has ended the hold. */
  private async leave(commit: Commit): Promise<void> {
    const { root, next } = this;
    const ctx = nonCancellable(rootContext(root));
    while (root.pause.held) {
      await root.router.prepareToSave(ctx);
      await next.prepare?.();
      await root.continuation.endTask(ctx);
      if (!root.pause.held || !isIdle(root, next)) continue;
      next.start(this.checkpoint(commit));
      await new Promise(() => {});
    }
  }

  private checkpoint({ follows, fromTop, gone, claims, gathered }: Commit): Checkpoint {
    const { root } = this;
    const origin = fromTop ? undefined : this.origin;
    const state = root.save();
    return {
      $perdure: "checkpoint",
      run: { ...root.run, follows },
      position: origin?.position,
      retryable: false,
      state: { ...state, totals: { ...state.totals, progress: root.totals.own } },
      upgrade: {
        records: origin?.upgrade === undefined ? origin?.state.records : origin.upgrade.records,
        queued: root.queued,
        gone,
        claims: [...claimsOf(root), ...claims],
        gathered,
      },
    };
  }
}
