import { ApplicationFailure, condition, defineUpdate, setDefaultSignalHandler, setHandler } from "@temporalio/workflow";
import {
  applyReport,
  type Grant,
  isIdle,
  LEASE_MS,
  type LimiterReport,
  type LimiterState,
  limiterWire,
  newLimiter,
  renewLease,
} from "../../contracts/limiter.js";
import { INTERNAL } from "./descriptions.js";
import { continueOnCurrentVersion, isDueToContinue } from "./shared-workflow.js";

/** Decides one limit for all workers. The first report starts it, and it ends when it has nothing to remember. */
export async function limiterWorkflow(state: LimiterState = newLimiter()): Promise<void> {
  let turns = 0;
  setHandler(
    defineUpdate<Grant, [LimiterReport]>(limiterWire.report),
    (report) => {
      turns++;
      const applied = applyReport(state, report, Date.now());
      state = applied?.state ?? state;
      return applied?.grant ?? [];
    },
    {
      ...INTERNAL,
      // Workers that wait ask again and again. A refused update leaves nothing in history.
      validator(report) {
        if (applyReport(state, report, Date.now()) !== undefined) return;
        throw ApplicationFailure.nonRetryable("nothing has changed", limiterWire.unchanged);
      },
    },
  );
  setDefaultSignalHandler((name) => {
    if (!name.startsWith(limiterWire.renew)) return;
    turns++;
    state = renewLease(state, name.slice(limiterWire.renew.length), Date.now());
  });

  const isDue = (): boolean => isDueToContinue(turns);
  for (; !(await condition(isDue, LEASE_MS)); turns++) if (isIdle(state, Date.now())) return;
  await continueOnCurrentVersion(state);
}
