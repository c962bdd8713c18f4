import { RunError } from "../../contracts/errors.js";
import { isRecord, type JsonObject } from "../../contracts/json.js";
import { resolveReferences, type Sources } from "../../contracts/references.js";
import type { Schema } from "../../contracts/schema.js";
import type { DriverCard } from "../../definition/driver.js";
import type { Step } from "../../definition/kinds/index.js";
import type { Bindings, ToolRoute } from "../../definition/step.js";
import type { Workflow } from "../../definition/workflow.js";
import { compileList } from "./compile-list.js";
import type { CompileContext } from "./context.js";
import { FS_ROOT, hasFiles, SYNC, scratchRoot, withFiles } from "./files.js";
import { describeViolations, inspector, standardSchema, withDefaults } from "./json-schema.js";
import { DEFAULT_RUN_TIMEOUT_MS, type Manifest, type ManifestSet } from "./manifest.js";
import { lastSteps, resultOf } from "./result.js";

export interface ProjectValues {
  workflows: Iterable<Workflow>;
  /** In Node, where the in-process host calls a step's candidate itself. The sandbox needs only the set's cards. */
  drivers?: ReadonlyMap<string, DriverCard>;
}

/** Gives a workflow for each manifest of a set that has been checked against this project, in the set's order. */
export function compileManifests(set: ManifestSet, project: ProjectValues): Workflow[] {
  const unchecked = (schema: JsonObject): Schema => standardSchema(schema, () => []);
  const driver = (card: DriverCard): DriverCard => project.drivers?.get(card.id) ?? card;
  const tools = new Map<string, ToolRoute>(
    set.tools.map(({ tool, input = { type: "object" }, candidates }) => [
      tool.id,
      {
        tool: { ...tool, inputSchema: unchecked(input), outputSchema: unchecked({}) },
        candidates: candidates.map(driver),
      },
    ]),
  );
  const manifests = new Map(set.manifests.map((manifest) => [manifest.id, manifest]));
  const workflows = new Map([...project.workflows].map((workflow) => [workflow.id, workflow]));

  const tool = (id: string): ToolRoute => known(tools, id);
  const workflow = (id: string): Workflow => {
    if (!workflows.has(id)) workflows.set(id, compileManifest(known(manifests, id), { tool, workflow, driver }));
    return known(workflows, id);
  };
  return set.manifests.map(({ id }) => workflow(id));
}

function known<T>(entries: ReadonlyMap<string, T>, id: string): T {
  const entry = entries.get(id);
  if (entry === undefined) throw new RunError("invalid_workflow", `a manifest names "${id}", which is not loaded`);
  return entry;
}

function compileManifest(manifest: Manifest, project: Pick<CompileContext, "tool" | "workflow" | "driver">): Workflow {
  const staged = hasFiles(manifest);
  const sources = (b: Bindings): Sources => (staged ? withScratchRoot(b) : b);
  const context: CompileContext = {
    ...project,
    manifest,
    sources,
    select: (value) => (b) => resolveReferences(value, sources(b)),
    list: (steps) => compileList(steps, context),
  };
  const result = resultOf(manifest);
  const output = result === undefined ? undefined : context.select(result);
  return {
    id: manifest.id,
    description: manifest.description,
    inputSchema: inputSchemaOf(manifest),
    outputSchema: standardSchema(manifest.outputs),
    timeoutMs: manifest.timeout_ms ?? DEFAULT_RUN_TIMEOUT_MS,
    ...(staged
      ? compileWithFiles(context)
      : { steps: compileList(manifest.steps, context, { start: manifest.start }), output }),
  };
}

function inputSchemaOf(manifest: Manifest): Schema {
  const { inputs } = manifest;
  const inspect = inspector(inputs);
  // The scratch folder is made after this check, and replaces whatever the caller sent. A schema may require it.
  const expectsRoot = hasFiles(manifest) && Array.isArray(inputs.required) && inputs.required.includes(FS_ROOT);
  return standardSchema(
    inputs,
    (value) => inspect(expectsRoot && isRecord(value) ? { ...value, [FS_ROOT]: "/" } : value),
    // A run that is started with no input, as a schedule's is, has an empty one.
    (value) => withDefaults(inputs, value ?? (inputs.type === undefined || inputs.type === "object" ? {} : value)),
  );
}

// Getters, since a binding is loaded when it is first read.
const withScratchRoot = (b: Bindings): Sources => ({
  steps: b.steps,
  index: b.index,
  get item() {
    return b.item;
  },
  get input() {
    return isRecord(b.input) ? { ...b.input, [FS_ROOT]: scratchRoot(b) } : b.input;
  },
});

/** The files are written after the last step, so each step that can be the last sets the run's output aside first. */
function compileWithFiles(context: CompileContext): Pick<Workflow, "steps" | "output"> {
  const { manifest, select } = context;
  const exit = (last: string): string => `${last}:result`;
  const inspect = inspector(manifest.outputs);
  const lasts = lastSteps(manifest).map(({ id }) => id);

  const setAside = (last: string): Step => ({
    kind: "transform",
    id: exit(last),
    compute(b) {
      const output = select(resultOf(manifest) ?? `$steps.${last}`)(b);
      // A run that is about to fail must not write to the workspace.
      const violations = inspect(output);
      if (violations.length > 0) throw new RunError("output_invalid", describeViolations("output", violations));
      return { output };
    },
    "~next": () => SYNC,
  });
  const steps = compileList(manifest.steps, context, { start: manifest.start, exit });
  return {
    steps: withFiles(context, [...steps, ...lasts.map(setAside)]),
    output: (b) => lasts.map((last) => b.steps[exit(last)]).find(isRecord)?.output,
  };
}
