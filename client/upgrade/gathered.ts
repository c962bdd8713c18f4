import { limits } from "../../contracts/limits.js";
import { addSpend } from "../../contracts/spend.js";
import { addCompensation } from "../../contracts/undo.js";
import type { Gathered } from "../../contracts/upgrade.js";

function join(a: Gathered, b: Gathered): Gathered {
  return {
    logs: [...a.logs, ...b.logs].slice(-limits.logs),
    artifacts: [...a.artifacts, ...b.artifacts].slice(-limits.refs),
    evidence: [...a.evidence, ...b.evidence].slice(-limits.refs),
    spend: a.spend && b.spend ? addSpend(a.spend, b.spend) : (a.spend ?? b.spend),
    budgetStop: a.budgetStop ?? b.budgetStop,
    compensation: b.compensation ? addCompensation(a.compensation, b.compensation) : a.compensation,
  };
}

/** Adds up what a run's children have gathered. No list is left longer than an envelope would keep it. */
export const joinGathered = (all: readonly Gathered[]): Gathered =>
  all.reduce(join, { logs: [], artifacts: [], evidence: [] });
