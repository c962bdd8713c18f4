import { atOnce, within } from "../../definition/kinds/labels.js";
import { END, type Manifest, type ManifestStep } from "../../manifests/compile/manifest.js";
import {
  allSteps,
  compensationIds,
  type RoutedStep,
  routedSteps,
  successorsOf,
  timeoutRoute,
} from "../../manifests/compile/routes.js";
import type { Box, Lane, Route } from "./outline.js";

/** The boxes of a manifest. Its compiled steps choose their successors in functions, which cannot be drawn. */
export function outlineManifest(manifest: Manifest): Box[] {
  const compensations = compensationIds(manifest.steps);

  const outlineList = (steps: readonly ManifestStep[]): Box[] =>
    routedSteps(steps, compensations).map((routed) => ({
      ...outlineStep(routed.step),
      compensate: undoOf(routed.step),
      routes: routesOf(routed),
    }));

  function outlineStep(step: ManifestStep): Box {
    return { id: step.id, kind: step.kind, detail: detailOf(step), lanes: lanesOf(step) };
  }

  function undoOf(step: ManifestStep): Lane | undefined {
    const undo = allSteps(manifest.steps).find(({ id }) => id === step.compensation);
    return undo && { label: "undo", infix: "/", boxes: [outlineStep(undo)] };
  }

  function lanesOf(step: ManifestStep): Lane[] {
    switch (step.kind) {
      case "parallel":
        return step.branches.map(({ id, steps }) => ({ label: id, infix: `/${id}/`, boxes: outlineList(steps) }));
      case "map":
        return [
          { label: "each item", infix: step.steps.length > 1 ? "[]/item/" : "[]/", boxes: outlineList(step.steps) },
        ];
      case "loop":
        return [{ label: "while", infix: "[]/", boxes: outlineList(step.steps) }];
      default:
        return [];
    }
  }

  const isStart = ({ id }: Box): number => Number(id === manifest.start);
  return outlineList(manifest.steps).sort((a, b) => isStart(b) - isStart(a));
}

function routesOf(routed: RoutedStep): Route[] {
  const { step, defaultNext } = routed;
  const timeout = timeoutRoute(routed);
  const reasons: [label: string, to: string | undefined][] = [];
  if (step.kind === "branch") {
    for (const { when, next } of step.branches)
      reasons.push([String(when) === "true" ? "otherwise" : String(when), next]);
    if (!reasons.some(([label]) => label === "otherwise")) reasons.push(["otherwise", defaultNext]);
  }
  if (step.kind === "approval") reasons.push(["approved", defaultNext], ["rejected", step.on_reject?.next]);
  if (step.kind === "suspend" && timeout !== undefined) reasons.push(["resumed", defaultNext]);
  reasons.push(["timeout", timeout]);

  return [...new Set(successorsOf(routed))].map((target) => ({
    to: target === END ? undefined : target,
    label: reasons.flatMap(([label, to]) => (to === target ? label : [])).join(" or "),
  }));
}

function detailOf(step: ManifestStep): string | undefined {
  switch (step.kind) {
    case "tool":
      return step.tool;
    case "agent":
      return step.adapter;
    case "subworkflow":
      return step.workflow;
    case "map":
      return atOnce(step.parallelism ?? 1);
    case "loop":
      return `at most ${step.max_iterations}`;
    case "approval":
      return within(
        step.approvers.flatMap(({ role, userId }) => role ?? userId ?? []),
        step.timeout_ms,
      );
    case "suspend":
      return within(step.resume.on, step.resume.timeout_ms ?? step.timeout_ms);
    default:
      return undefined;
  }
}
