import { operation, type ToolRequest } from "./operations.js";
import { digest } from "./text.js";

/** Holds across all runs and all workers. */
export interface Limits {
  concurrency?: number;
  ratePerSecond?: number;
}

/** The limits on one call of a tool whose `limits` have a `key`. A semaphore keeps those, and no limiter. */
export interface KeyedLimit {
  tool: string;
  key: string;
  limits: Limits;
}

export const findKeyedLimit = operation<Pick<ToolRequest, "tool" | "driver" | "input">, KeyedLimit | null>(
  "perdure.key",
);

/** The code with which a worker turns away a call that has come too close behind others of its key. It has not begun. */
export const BUNCHED = "perdure.bunched";

export const limiterWire = {
  type: "perdure.limiter",
  /** Update: a `Report`, giving a `Grant`. */
  report: "perdure.report",
  /** Signal, whose name goes on with a holder, since the heartbeat thread cannot encode a payload: renews its lease. */
  renew: "perdure.renew/",
  /** The type of the failure with which a report that would change nothing is refused. */
  unchanged: "perdure.unchanged",
  /** The type of the failure of an activity that was requeued before it started, to wait for its limit on the server. */
  busy: "perdure.busy",
} as const;

export const limiterId = (taskQueue: string, key: string): string =>
  `${limiterWire.type}/${key.replace(/[^\w./:-]/g, "-").slice(0, 200)}/${digest(JSON.stringify([taskQueue, key]))}`;

/** A holder that has been silent this long is taken for dead, and its permits return. */
export const LEASE_MS = 20_000;
export const RENEWAL_MS = 5_000;

/** Starts are booked this far ahead, so that a high rate does not need a report for each call. */
const HORIZON_MS = 250;

/**
 * What one worker, the `holder`, has and wants of one limit. The numbers are totals, so a repeated report is harmless.
 */
export interface LimiterReport {
  holder: string;
  /** Rises with each report, so that one that arrives late is ignored. */
  serial: number;
  limits: Limits;
  holds: number;
  wants: number;
}

/** For each permit that is granted, how many milliseconds its call must wait before it starts. */
export type Grant = number[];

interface Lease {
  holder: string;
  serial: number;
  holds: number;
  waits: boolean;
  renewedAt: number;
}

export interface LimiterState {
  v: 1;
  /** Whoever was served longest ago comes first. */
  leases: Lease[];
  /** The last start that was booked under a rate, and when that rate allows the next. */
  booked?: { at: number; until: number };
}

export const newLimiter = (): LimiterState => ({ v: 1, leases: [] });

const liveLeases = ({ leases }: LimiterState, now: number): Lease[] =>
  leases.filter(({ renewedAt }) => now < renewedAt + LEASE_MS);

/** A limiter that is idle is as good as a new one. */
export const isIdle = (state: LimiterState, now: number): boolean =>
  liveLeases(state, now).length === 0 && now >= (state.booked?.until ?? 0);

/** Renews a lease even if it is past its time, so long as no report has taken its permits. */
export const renewLease = (state: LimiterState, holder: string, now: number): LimiterState => ({
  ...state,
  // The holder is blocked, and could not use a share of the free permits.
  leases: state.leases.map((lease) => (lease.holder === holder ? { ...lease, waits: false, renewedAt: now } : lease)),
});

/** Grants what the limits allow. Returns `undefined` if there is nothing to grant, and nothing worth remembering. */
export function applyReport(
  state: LimiterState,
  { holder, serial, limits: { concurrency = Number.POSITIVE_INFINITY, ratePerSecond }, holds, wants }: LimiterReport,
  now: number,
): { state: LimiterState; grant: Grant } | undefined {
  const leases = liveLeases(state, now);
  const known = leases.find((lease) => lease.holder === holder);
  if (known !== undefined && serial <= known.serial) return undefined;
  const others = leases.filter((lease) => lease !== known);

  const gapMs = ratePerSecond === undefined ? 0 : 1_000 / ratePerSecond;
  const firstAt = gapMs === 0 || state.booked === undefined ? now : Math.max(now, state.booked.at + gapMs);
  const starts = gapMs === 0 ? Number.POSITIVE_INFINITY : Math.floor((now + HORIZON_MS - firstAt) / gapMs) + 1;
  const free = Math.min(starts, concurrency - others.reduce((sum, lease) => sum + lease.holds, holds));

  // Free permits are divided evenly among the workers that wait, and each gets its share when it next reports. A worker
  // that has missed a renewal may be dead, so it gets no share.
  const waiting = leases.filter((lease) => (lease.waits && now < lease.renewedAt + RENEWAL_MS) || lease === known);
  const [turn, among] = known ? [waiting.indexOf(known), waiting.length] : [waiting.length, waiting.length + 1];
  const count = Math.max(0, Math.min(wants, Math.ceil((free - turn) / among)));

  const lease = { holder, serial, holds: holds + count, waits: wants > count, renewedAt: now };
  const isSame = lease.holds === (known?.holds ?? 0) && lease.waits === (known?.waits ?? false);
  if (count === 0 && isSame && (known === undefined || now < known.renewedAt + RENEWAL_MS / 2)) return undefined;

  const keepsTurn = count === 0 && known?.waits === true;
  const queue = keepsTurn ? leases.map((each) => (each === known ? lease : each)) : [...others, lease];
  const lastAt = firstAt + (count - 1) * gapMs;
  return {
    state: {
      v: 1,
      leases: queue.filter((each) => each.holds > 0 || each.waits),
      booked: count > 0 && gapMs > 0 ? { at: lastAt, until: lastAt + gapMs } : state.booked,
    },
    grant: Array.from({ length: count }, (_, index) => Math.ceil(firstAt + index * gapMs - now)),
  };
}
