import { createHash } from "node:crypto";
import { inspect, isDeepStrictEqual } from "node:util";
import { isMutation, limited } from "./project/tools.mjs";

const show = (value) => inspect(value, { depth: 8, maxStringLength: 200, breakLength: Number.POSITIVE_INFINITY });

/** The executions of each call, in the order in which they began. */
export function byCall(executions) {
  const calls = new Map();
  for (const execution of executions) calls.set(execution.key, [...(calls.get(execution.key) ?? []), execution]);
  return [...calls.values()];
}

const effects = ({ executions }) => byCall(executions).map(([{ tool, label }]) => `${tool} ${label}`);

/** Each side effect of a run: its executions, and the times at which a person looked it up and approved a repeat. */
export function mutationsOf({ executions, approvals, keySeed }) {
  const keyOf = (step) => createHash("sha256").update(`${keySeed}\n${step}`).digest("hex").slice(0, 32);
  return byCall(executions.filter(isMutation)).map((call) => ({
    call,
    approvedAt: approvals.filter(({ step }) => keyOf(step) === call[0].key).map(({ at }) => at),
  }));
}

/** Each check looks at one run, and yields what is wrong with it. */
const checks = {
  *"stuck run"({ ending, last }) {
    if (ending === undefined) yield `last seen: ${last}`;
  },

  *"wrong output"({ ending, expected }) {
    if (ending && !isDeepStrictEqual(ending, expected.ending)) yield `${show(ending)}, not ${show(expected.ending)}`;
  },

  *"wrong calls"(run) {
    const [made, due] = [run, run.expected].map((each) => effects(each).sort());
    if (run.ending && !isDeepStrictEqual(made, due)) yield `${made}, not ${due}`;
  },

  *"recorded step run again"({ ending, executions, recorded }) {
    for (const call of byCall(executions)) {
      const results = recorded.filter(({ execution }) => call.some(({ id }) => id === execution));
      const recordedAt = Math.min(...results.map(({ at }) => at));
      const { label } = call[0];
      if (call.some(({ at }) => at > recordedAt)) yield `${label} began after its result was in history`;
      else if (new Set(results.map(({ execution }) => execution)).size > 1) yield `${label} has two results`;
      // Without this, a change to what history holds would blind the check.
      else if (ending && results.length === 0) yield `no result of ${label} was found in history`;
    }
    const generations = recorded.flatMap(({ generation }) => generation ?? []);
    for (const [n, each] of generations.entries()) if (generations.indexOf(each) < n) yield `${each} has two replies`;
  },

  *"mutation repeated without approval"(run) {
    for (const { call, approvedAt } of mutationsOf(run)) {
      for (const [repeats, { label, at }] of call.entries()) {
        const given = approvedAt.filter((time) => time <= at).length;
        if (repeats > given) yield `${label} ran ${repeats + 1} times, with ${given} approvals`;
      }
    }
  },

  // What had not begun when a person looked must never begin, so an approval is followed by its own repeat alone.
  *"mutation begun after it was given up"(run) {
    for (const { call, approvedAt } of mutationsOf(run)) {
      for (const [n, from] of approvedAt.entries()) {
        const begun = call.filter(({ at }) => at >= from && at < (approvedAt[n + 1] ?? Number.POSITIVE_INFINITY));
        if (begun.length > 1) yield `${call[0].label} began ${begun.length} times after one approval`;
      }
    }
  },

  *"budget passed"({ shape, bill }) {
    if (bill > shape.options.maxTotalCostUsd)
      yield `$${bill} was billed, under a cap of $${shape.options.maxTotalCostUsd}`;
  },
};

/** Each of these looks at all the evidence. */
const overallChecks = {
  // A call whose result is in history was not cut short, so it held its permit for at least its `ms`.
  *"concurrency passed"({ runs }) {
    const finished = new Set(runs.flatMap(({ recorded }) => recorded.map(({ execution }) => execution)));
    const calls = runs
      .flatMap(({ executions }) => executions)
      .filter(({ id, tool }) => tool === limited.id && finished.has(id));
    for (const { run, label, at: now } of calls) {
      const running = calls.filter(({ at, ms }) => at <= now && now < at + ms).length;
      if (running > limited.limits.concurrency) yield `${run}: ${label} was one of ${running} at once`;
    }
  },

  "written to the mount point": ({ onMountPoint }) => onMountPoint,

  "upgrade refused with no ground": ({ upgrades }) => upgrades.unfounded,

  "worker died by itself": ({ crashes }) => crashes,
};

export function findViolations(evidence) {
  const apply = (table, subject, prefix) =>
    Object.entries(table).flatMap(([check, find]) =>
      [...find(subject)].map((detail) => ({ check, detail: prefix + detail })),
    );
  return [
    ...evidence.runs.flatMap((run) => apply(checks, run, `${run.id} (${run.shape.id}): `)),
    ...apply(overallChecks, evidence, ""),
  ];
}
