import type { FieldPath } from "../contracts/references.js";
import { DEFAULT_RUN_TIMEOUT_MS, END, type Manifest, type ManifestStep } from "./compile/manifest.js";
import { allSteps, compensationIds, namedSuccessor, routedSteps } from "./compile/routes.js";
import { type LocatedStep, listsAt, locateSteps } from "./locate-steps.js";
import { type ProblemReport, unknownName } from "./problems.js";

/** A field that names the step to run next, and the keywords that it may have instead of an id. */
type Jump = [field: FieldPath, target: string | undefined, words?: string[]];

function jumpsOf(step: ManifestStep): Jump[] {
  const jumps: Jump[] = [[["next"], step.next]];
  if (step.kind === "branch" || step.kind === "parallel") {
    step.branches.forEach(({ next }, index) => void jumps.push([["branches", index, "next"], next]));
  }
  if (step.kind === "branch") jumps.push([["default"], step.default]);
  if (step.kind === "suspend") jumps.push([["resume", "on_timeout"], step.resume.on_timeout, ["cancel", "continue"]]);
  if (step.kind === "approval") {
    jumps.push([["on_approve", "next"], step.on_approve?.next], [["on_reject", "next"], step.on_reject?.next]);
    jumps.push([["on_timeout"], step.on_timeout, ["cancel", "reject"]]);
  }
  return jumps;
}

/** Checks ids, and every field that names a step to run. */
export function checkRoutes(manifest: Manifest, report: ProblemReport): void {
  const top = { steps: manifest.steps, at: ["steps"] };
  const located = locateSteps(top);
  const byId = new Map(located.toReversed().map((entry) => [entry.step.id, entry]));
  const compensations = compensationIds(manifest.steps);

  const checkJump = (at: FieldPath, target: string, list: ManifestStep[], words: string[]): void => {
    if (words.includes(target)) return;
    if (!byId.has(target)) {
      const choices = [...routedSteps(list, compensations).map(({ step }) => step.id), ...words];
      report.error(at, unknownName("step", target, choices, "Choices"));
    } else if (compensations.has(target)) {
      report.error(at, `"${target}" is a compensation, and runs only to undo another step`);
    } else if (!list.some(({ id }) => id === target)) {
      report.error(at, `"${target}" is in another list of steps. Name a step of this list, or ${END} to end it`);
    }
  };

  if (manifest.start !== undefined) checkJump(["start"], manifest.start, manifest.steps, []);
  for (const entry of located) {
    const { step, at, list } = entry;
    const first = byId.get(step.id);
    if (first !== undefined && first !== entry && step.id !== "") {
      report.error([...at, "id"], `"${step.id}" is also the id of the step on line ${report.locate(first.at).line}`);
    }
    for (const [field, target, words = []] of jumpsOf(step)) {
      if (target === undefined) continue;
      const jumpAt = [...at, ...field];
      if (!compensations.has(step.id)) checkJump(jumpAt, target, list.steps, [END, ...words]);
      else if (target !== END && !words.includes(target)) {
        report.error(jumpAt, `"${step.id}" is a compensation, so no step follows it. Write ${END}, or nothing`);
      }
    }
    checkCompensation(entry, byId, report);
    if (step.kind === "parallel") checkJoin(step, at, report);
    checkWait(entry, manifest, report);
  }
  for (const { steps, at } of [top, ...located.flatMap(({ step, at }) => listsAt(step, at))]) {
    if (steps.length > 0 && steps.every(({ id }) => compensations.has(id))) {
      report.error(at, "every step here is a compensation, so none would run");
    }
  }
}

function checkCompensation({ step, at }: LocatedStep, byId: Map<string, LocatedStep>, report: ProblemReport): void {
  if (step.compensation === undefined) return;
  const field = [...at, "compensation"];
  const undo = byId.get(step.compensation)?.step;
  if (undo === undefined) {
    report.error(field, unknownName("step", step.compensation, byId.keys(), "Steps"));
  } else if (["branch", "approval", "suspend"].includes(undo.kind)) {
    report.error(
      field,
      `"${undo.id}" is of the kind ${undo.kind}, which undoes nothing. Name a tool or a subworkflow step`,
    );
  } else if (allSteps([undo]).some(({ compensation }) => compensation !== undefined)) {
    report.error(field, `"${undo.id}" has a compensation of its own, and a compensation is never undone`);
  }
}

function checkJoin(step: ManifestStep<"parallel">, at: FieldPath, report: ProblemReport): void {
  const join = namedSuccessor(step);
  step.branches.forEach(({ id, next }, index) => {
    if (id !== undefined && step.branches.findIndex((other) => other?.id === id) < index) {
      report.error([...at, "branches", index, "id"], `another branch has the id "${id}"`);
    }
    if (next !== undefined && next !== join) {
      report.error([...at, "branches", index, "next"], `all branches join at one step, which here is "${join}"`);
    }
  });
}

function checkWait({ step, at }: LocatedStep, manifest: Manifest, report: ProblemReport): void {
  if (step.kind !== "approval" && step.kind !== "suspend") return;
  const { timeout_ms: wait = step.timeout_ms, on_timeout } = step.kind === "suspend" ? step.resume : step;
  const { timeout_ms: limit = DEFAULT_RUN_TIMEOUT_MS } = manifest;
  if (wait === undefined && on_timeout !== undefined)
    report.warn(at, "its on_timeout never applies, since it has no timeout_ms");
  if (wait === undefined ? manifest.timeout_ms === undefined : wait >= limit) {
    const source = manifest.timeout_ms === undefined ? "the default of its timeout_ms" : "its timeout_ms";
    report.warn(at, `the run fails after ${limit} ms, ${source}, even while this step waits`);
  }
}
