import { expect, test } from "vitest";
import { isUnsafeRetry } from "../../dist/activities/limits/worker-limits.js";

test.for([
  [1, undefined, false],
  [2, { handedBack: 1 }, false],
  [2, undefined, true],
  [3, { handedBack: 1 }, true],
] as const)(
  "Temporal's attempt %i, after the heartbeat %o, counts as lost: %s",
  ([attempt, heartbeatDetails, lost]) => {
    expect(isUnsafeRetry({ info: { isLocal: false, attempt, heartbeatDetails } } as any)).toBe(lost);
  },
);
