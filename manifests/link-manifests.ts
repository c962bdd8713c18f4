import { RunError } from "../contracts/errors.js";
import type { Json } from "../contracts/json.js";
import type { ZodConverters } from "../contracts/json-schema/describe.js";
import { describeForStandIn } from "../contracts/json-schema/former.js";
import type { FieldPath } from "../contracts/references.js";
import { withoutFunctions } from "../definition/approval.js";
import type { Driver } from "../definition/driver.js";
import type { Tool } from "../definition/tool.js";
import { resolveDriver } from "../definition/tool-route.js";
import type { Workflow } from "../definition/workflow.js";
import { filesCard } from "./compile/files.js";
import { describeViolations, validatorOf, withDefaults } from "./compile/json-schema.js";
import type { LinkedTool, ManifestSet } from "./compile/manifest.js";
import { allSteps } from "./compile/routes.js";
import { locateSteps } from "./locate-steps.js";
import type { LoadedManifest } from "./manifest-rule.js";
import { formatProblem, ManifestError, type ProblemReport, quoted, suggest, unknownName } from "./problems.js";
import type { ManifestSource } from "./read-manifests.js";

/** A manifest's `schedule` trigger. */
export interface ManifestSchedule {
  workflow: string;
  cron: string;
  /** An IANA name. Default: UTC. */
  timeZone?: string;
  input?: Json;
}

export interface LinkedManifests {
  manifests: ManifestSet;
  warnings: string[];
  schedules: ManifestSchedule[];
}

/** Resolves the tools and workflows that manifests name. Throws a `ManifestError` with every error of every file. */
export function linkManifests(
  sources: readonly ManifestSource[],
  project: { workflows: Iterable<Workflow>; drivers: Iterable<Driver>; zodConverters?: ZodConverters },
): LinkedManifests {
  const checked = sources.map(({ manifest, report }) => ({ manifest, report: report.copy() }));
  const read = checked.flatMap(({ manifest, report }) => (manifest === undefined ? [] : { manifest, report }));
  const tools = new Toolbox(
    [...project.drivers].filter(({ id }) => id !== filesCard.id),
    project.zodConverters,
  );
  const owners = new Map([...project.workflows].map(({ id }) => [id, "a workflow in a module"]));
  for (const { manifest, report } of read.filter(({ manifest }) => manifest.id !== undefined)) {
    const owner = owners.get(manifest.id);
    if (owner === undefined) owners.set(manifest.id, report.file);
    else report.error(["id"], `"${manifest.id}" is also the id of ${owner}. Each workflow needs its own`);
  }

  const calls = new Map(read.map(({ manifest }) => [manifest.id, calledBy(manifest)]));
  for (const { manifest, report } of read) {
    manifest.requires?.tools?.forEach((id, index) => void tools.link(id, ["requires", "tools", index], report));
    for (const { step, at } of locateSteps({ steps: manifest.steps, at: ["steps"] })) {
      if (step.kind === "tool" && step.tool) tools.link(step.tool, [...at, "tool"], report, step.pinned_provider);
      if (step.kind === "agent")
        step.tools?.forEach((id, index) => void tools.link(id, [...at, "tools", index], report));
      if (step.kind === "agent" && step.result?.verifier)
        tools.link(step.result.verifier, [...at, "result", "verifier"], report);
      if (step.kind !== "subworkflow" || !step.workflow) continue;
      const field = [...at, "workflow"];
      const cycle = callChain(step.workflow, manifest.id, calls);
      if (cycle)
        report.error(field, `these workflows call each other without end: ${[manifest.id, ...cycle].join(" → ")}`);
      // A file that could not be parsed may be the one that is meant.
      else if (!owners.has(step.workflow) && read.length === checked.length) {
        report.error(field, unknownName("workflow", step.workflow, owners.keys(), "Loaded"));
      }
    }
  }
  const schedules = read.flatMap(({ manifest, report }) => schedulesOf(manifest, report));

  const problems = checked.flatMap(({ report }) =>
    report.problems.sort((a, b) => a.line - b.line || a.column - b.column),
  );
  const errors = problems.filter(({ severity }) => severity === "error");
  if (errors.length > 0) throw new ManifestError(errors);
  const set: ManifestSet = { v: 1, manifests: read.map(({ manifest }) => manifest), tools: [...tools.linked.values()] };
  return { manifests: JSON.parse(JSON.stringify(set)), warnings: problems.map(formatProblem), schedules };
}

class Toolbox {
  readonly linked = new Map<string, LinkedTool>();
  private readonly tools: Map<string, Tool>;

  constructor(
    private readonly drivers: readonly Driver[],
    private readonly zodConverters?: ZodConverters,
  ) {
    const all = drivers.flatMap(({ implementations }) => implementations.map(({ tool }) => tool));
    this.tools = new Map(all.toReversed().map((tool) => [tool.id, tool]));
  }

  link(id: string, at: FieldPath, report: ProblemReport, pin?: string): undefined {
    const found = this.tools.get(id);
    if (found === undefined) {
      const advice =
        this.tools.size > 0
          ? suggest(id, [...this.tools.keys()].sort(), "Tools")
          : "No driver is loaded: name its module too";
      return report.error(at, `unknown tool ${quoted(id)}. ${advice}`);
    }
    const candidates = this.drivers
      .filter(({ implementations }) => implementations.some(({ tool }) => tool.id === id))
      .map(({ id, kind, cost, implements: all }) => ({
        id,
        kind,
        cost,
        implements: all.filter(({ tool }) => tool === found.id),
      }));
    const { inputSchema, outputSchema: _output, ...tool } = found;
    const described = inputSchema && describeForStandIn(inputSchema, this.zodConverters);
    const input = described?.problem === undefined ? described?.value : null;
    this.linked.set(id, { tool: { ...tool, approval: withoutFunctions(tool) }, input, candidates });
    try {
      resolveDriver(found, candidates, pin);
    } catch (error) {
      if (!RunError.is(error)) throw error;
      report.error(pin === undefined ? at : [...at.slice(0, -1), "pinned_provider"], error.reason);
    }
  }
}

function calledBy({ steps }: LoadedManifest): string[] {
  return allSteps(steps).flatMap((step) => (step.kind === "subworkflow" && step.workflow ? step.workflow : []));
}

/** Returns the shortest chain of calls from one workflow to another, both included. */
function callChain(from: string, to: string, calls: Map<string, string[]>): string[] | undefined {
  const routes = new Map([[from, [from]]]);
  for (const [id, route] of routes) {
    for (const called of calls.get(id) ?? []) if (!routes.has(called)) routes.set(called, [...route, called]);
  }
  return routes.get(to);
}

function schedulesOf({ id, inputs = {}, triggers = [] }: LoadedManifest, report: ProblemReport): ManifestSchedule[] {
  return triggers.flatMap(({ cron, timezone, input }, index) => {
    if (cron === undefined) return [];
    const violations = validatorOf(inputs)(withDefaults(inputs, input ?? {}));
    if (violations.length > 0) {
      const fault = describeViolations("input", violations);
      report.error(
        ["triggers", index],
        `every scheduled run would fail. Give the trigger an "input" that fits: ${fault}`,
      );
    }
    return { workflow: id, cron, timeZone: timezone, input };
  });
}
