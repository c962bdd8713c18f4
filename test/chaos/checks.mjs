import { createHash } from "node:crypto";
import { inspect, isDeepStrictEqual } from "node:util";
import { charge } from "./project/tools.mjs";

const show = (value) => inspect(value, { depth: 8, maxStringLength: 200, breakLength: Number.POSITIVE_INFINITY });

/** The executions of each call, in the order in which they began. */
export function byCall(executions) {
  const calls = new Map();
  for (const execution of executions) calls.set(execution.key, [...(calls.get(execution.key) ?? []), execution]);
  return [...calls.values()];
}

const effects = ({ executions }) => byCall(executions).map(([{ tool, label }]) => `${tool} ${label}`);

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

  *"mutation repeated without approval"({ executions, approvals, keySeed }) {
    const keyOf = (step) => createHash("sha256").update(`${keySeed}\n${step}`).digest("hex").slice(0, 32);
    for (const call of byCall(executions.filter(({ tool }) => tool === charge.id))) {
      for (const [repeats, { key, label, at }] of call.entries()) {
        const given = approvals.filter((approval) => approval.at <= at && keyOf(approval.step) === key).length;
        if (repeats > given) yield `${label} ran ${repeats + 1} times, with ${given} approvals`;
      }
    }
  },
};

export function findViolations({ runs, crashes }) {
  const inRun = (run) =>
    Object.entries(checks).flatMap(([check, find]) =>
      [...find(run)].map((detail) => ({ check, detail: `${run.id} (${run.shape.id}): ${detail}` })),
    );
  return [...runs.flatMap(inRun), ...crashes.map((detail) => ({ check: "worker died by itself", detail }))];
}
