import { limits } from "../../contracts/limits.js";
import { addSpend } from "../../contracts/spend.js";
import type { Gathered } from "../../contracts/upgrade.js";

function join(a: Gathered, b: Gathered): Gathered {
  const [first, second] = [a.compensation, b.compensation];
  return {
    logs: [...a.logs, ...b.logs].slice(-limits.logs),
    artifacts: [...a.artifacts, ...b.artifacts].slice(-limits.refs),
    evidence: [...a.evidence, ...b.evidence].slice(-limits.refs),
    spend: a.spend && b.spend ? addSpend(a.spend, b.spend) : (a.spend ?? b.spend),
    budgetStop: a.budgetStop ?? b.budgetStop,
    compensation:
      first && second
        ? {
            undone: [...first.undone, ...second.undone].slice(0, limits.refs),
            failed: [...first.failed, ...second.failed].slice(0, limits.refs),
            undone_count: first.undone_count + second.undone_count,
            failed_count: first.failed_count + second.failed_count,
          }
        : (first ?? second),
  };
}

/** Adds up what a run's children have gathered. No list is left longer than an envelope would keep it. */
export const joinGathered = (all: readonly Gathered[]): Gathered =>
  all.reduce(join, { logs: [], artifacts: [], evidence: [] });
