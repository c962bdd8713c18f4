import { type Difference, describeDifference, differences } from "../../contracts/differences.js";
import { RunError } from "../../contracts/errors.js";
import { type Aspect, aspectOf, type FollowedEntry, pathsAround } from "../../contracts/follow.js";
import type { PendingGate } from "../../contracts/gates.js";
import { isRecord, type Json } from "../../contracts/json.js";
import { withoutIndexes } from "../../contracts/paths.js";
import type { Finding } from "../../contracts/upgrade.js";
import { hashInputs } from "../../storage/journal.js";
import { grouped, type Listed, type Plan, type Risk } from "./plan.js";

/** What a run has done so far. */
export interface Past {
  entries: ReadonlyMap<string, FollowedEntry>;
  /** The keys of the entries that the walk could have come to. Others lie before its checkpoint. */
  seen: Iterable<string>;
  inputs?: ReadonlyMap<string, Json>;
  gates: readonly PendingGate[];
  isOpen: boolean;
}

/** A plan, and the whole paths that an upgrade acts on. */
export interface Comparison {
  plan: Plan;
  risks: (Listed & { risk: Risk })[];
  gone: string[];
  changed: string[];
  lacking: string[];
}

type Run = Finding & { is: "run" };

const SHOWN_DIFFERENCES = 3;
const UNDECIDED = "it depends on a step that would run first";

/** A tool's input says more by itself, so the rest of its inputs are compared only if that is the same. */
function differencesOf(before: Json, after: Json): Difference[] {
  const ofInput = isRecord(before) && isRecord(after) ? differences(before.input, after.input, SHOWN_DIFFERENCES) : [];
  return ofInput.length > 0 ? ofInput : differences(before, after, SHOWN_DIFFERENCES);
}

function whyAgain({ inputs }: Run, entry: FollowedEntry, before: Json | undefined): string {
  if (inputs === undefined) return UNDECIDED;
  if (hashInputs(inputs) === entry.hash) return "it is forked";
  const found = before === undefined || inputs === null ? [] : differencesOf(before, inputs);
  const what = entry.stopped ? "it had failed, and its input differs" : "its input differs";
  return found.length === 0 ? what : `${what}: ${found.map(describeDifference).join(", ")}`;
}

const idOf = (path: string): string => path.slice(path.lastIndexOf("/") + 1);

/**
 * A step that has been renamed or moved has a new path, under which the journal has nothing. This returns a function that
 * finds its former path among the steps that the new code lacks: one with the same inputs, or with the same id elsewhere.
 */
function formerPaths(lacking: readonly FollowedEntry[]): (run: Run) => string | undefined {
  const succeeded = lacking.filter(({ stopped }) => !stopped);
  const byHash = new Map(succeeded.map(({ hash, step }) => [hash, step]));
  const byId = new Map(succeeded.map(({ step }) => [idOf(step), step]));
  return ({ step, inputs }) => {
    const namesake = byId.get(idOf(step));
    const hasMoved = namesake !== undefined && withoutIndexes(namesake) !== withoutIndexes(step);
    return (inputs ? byHash.get(hashInputs(inputs)) : undefined) ?? (hasMoved ? namesake : undefined);
  };
}

/** Sorts what a walk has found against what the run has done. */
export function compare(findings: readonly Finding[], past: Past): Comparison {
  const { entries, gates } = past;
  const has = (path: string, aspect: Aspect): FollowedEntry | undefined => entries.get(aspectOf(path, aspect));
  const ofSteps = new Map(
    findings.flatMap((each) => (["kept", "run", "undecided"].includes(each.is) ? [[each.step, each]] : [])),
  );
  const fates = new Map(findings.flatMap((each) => (each.is === "gate" ? [[each.step, each.fate]] : [])));
  const failures = new Map(findings.flatMap((each) => (each.is === "fails" ? [[each.step, each.failure]] : [])));
  const nearest = (path: string): Finding | undefined =>
    pathsAround(path).flatMap((each) => ofSteps.get(each) ?? [])[0];

  const [kept, again, added, lacking]: [Listed[], Listed[], Listed[], Listed[]] = [[], [], [], []];
  const risks: Comparison["risks"] = [];
  /** The steps that mutate, and that have not run under their own paths. */
  const unmade: Run[] = [];
  const finished = [...past.seen].filter((key) => !key.includes("#") && entries.has(key));
  // In an open run, what some item has come to is no news, though other items have yet to.
  const reached = past.isOpen ? [...finished, ...gates.map(({ step }) => step)] : [];
  const familiar = new Set(reached.map(withoutIndexes));

  function sortRun(run: Run): void {
    const { step, kind, mutates, identity } = run;
    const [entry, reply] = [entries.get(step), has(step, "reply0.0")];
    if (entry !== undefined) {
      const why = whyAgain(run, entry, past.inputs?.get(step));
      again.push({ step, why });
      if (!entry.stopped && mutates) risks.push({ step, risk: "repeats", why });
      if (!entry.stopped && kind === "approval") risks.push({ step, risk: "voids_approval", why });
    } else if (reply !== undefined && reply.hash === hashInputs(identity ?? null)) kept.push({ step });
    else if (reply !== undefined) {
      const why = "it has changed in the middle of its turn";
      again.push({ step, why });
      risks.push({ step, risk: "restarts", why });
    } else if (has(step, "approval") && (fates.get(step) === "opens" || run.inputs === undefined))
      risks.push({ step, risk: "voids_approval", why: "the call that was approved has changed" });
    else {
      if (mutates) unmade.push(run);
      if (!familiar.has(withoutIndexes(step)) && !has(step, "sleep")) added.push({ step });
    }
  }
  for (const finding of findings) {
    if (finding.is === "run") sortRun(finding);
    if (finding.is === "lost compensation")
      risks.push({ step: finding.step, risk: "drops_compensation", why: "the new code cannot undo it" });
  }

  const reported = new Set<Finding>();
  for (const step of finished) {
    const around = nearest(step);
    // Inside a tool step there is only its `catch`, which a call that is made again may not come to.
    const isHandler = around?.is === "run" && around.kind === "tool" && around.step !== step;
    if (around === undefined || isHandler) lacking.push({ step });
    else if (around.is === "run" || reported.has(around)) continue;
    else if (around.is === "kept") kept.push({ step: around.step });
    else {
      const why = `what it runs ${UNDECIDED.slice("it ".length)}`;
      again.push({ step: around.step, why });
      risks.push({ step: around.step, risk: "repeats", why });
    }
    if (around !== undefined) reported.add(around);
  }

  const formerPathOf = formerPaths(lacking.flatMap(({ step }) => entries.get(step) ?? []));
  for (const run of unmade) {
    const former = formerPathOf(run);
    if (former !== undefined) risks.push({ step: run.step, risk: "repeats", why: `it has run as '${former}'` });
  }

  const [stay, change, go]: [Listed[], Listed[], Listed[]] = [[], [], []];
  for (const { step, reason, approved_by: approvers = [] } of gates) {
    const [fate, around] = [fates.get(step), nearest(step)];
    // A gate that Perdure has opened in the middle of a call opens again only when the call is made.
    if (fate === "stays" || (fate === undefined && reason !== undefined && around?.is === "run")) {
      stay.push({ step });
      continue;
    }
    const failure = fate === undefined ? pathsAround(step).flatMap((each) => failures.get(each) ?? [])[0] : undefined;
    if (failure !== undefined) {
      const why = RunError.from(failure).message;
      go.push({ step, why });
      risks.push({ step: failure.step ?? step, risk: "fails", why });
      continue;
    }
    const isLeft =
      fate === "changes" || (around !== undefined && around.is !== "kept" && around.step !== step) || isUnread(around);
    const why = fate === "changes" ? "it asks something else" : isLeft ? UNDECIDED : "the new code does not ask it";
    (isLeft ? change : go).push({ step, why });
    if (approvers.length > 0) risks.push({ step, risk: "voids_approval", why });
  }

  const plan: Plan = {
    ...{ kept: grouped(kept), again: grouped(again), added: grouped(added), lacking: grouped(lacking) },
    gates: { stay: grouped(stay), change: grouped(change), go: grouped(go) },
    risks: grouped(risks),
  };
  return {
    plan,
    risks,
    gone: go.map(({ step }) => step),
    changed: change.map(({ step }) => step),
    lacking: lacking.map(({ step }) => step),
  };
}

/** Whether the walk could not evaluate the step, and so cannot tell what it would ask. */
const isUnread = (finding?: Finding): boolean =>
  finding?.is === "undecided" || (finding?.is === "run" && finding.inputs === undefined);
