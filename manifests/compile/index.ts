// A manifest is a WORKFLOW.md file (AIP-15) that describes a workflow as YAML. It becomes a workflow in two halves.
//
// The first half, in the folder above, runs in Node when a project is loaded. `readManifests` parses and checks each
// file, and `linkManifests` looks up the tools and workflows that it names. The result is a `ManifestSet`: plain JSON
// with no errors, which is written into the workflow bundle.
//
// The second half, in this folder, turns that set into ordinary `Workflow` values for the interpreter. Those contain
// functions, which JSON cannot carry, so this half also runs in Temporal's sandbox and may import nothing of Node's.

import { RunError } from "../../contracts/errors.js";
import { isRecord, type JsonObject } from "../../contracts/json.js";
import { type ReferenceSources, resolveReferences } from "../../contracts/references.js";
import type { Schema } from "../../contracts/schema.js";
import type { DriverCard } from "../../definition/driver.js";
import type { Step } from "../../definition/kinds/index.js";
import type { Bindings } from "../../definition/step.js";
import type { ToolRoute } from "../../definition/tool-route.js";
import type { Workflow } from "../../definition/workflow.js";
import { compileList } from "./compile-list.js";
import type { CompileContext } from "./context.js";
import { FS_ROOT, hasFiles, SYNC, scratchRoot, withFiles } from "./files.js";
import { describeViolations, standardSchema, validatorOf, withDefaults } from "./json-schema.js";
import { DEFAULT_RUN_TIMEOUT_MS, END, type Manifest, type ManifestSet, type ManifestStep } from "./manifest.js";
import { compensationIds, routedSteps, successorsOf } from "./routes.js";

export interface ProjectValues {
  workflows: Iterable<Workflow>;
  /** Given in Node, where the in-process host calls a step's driver itself. The sandbox needs only the set's cards. */
  drivers?: ReadonlyMap<string, DriverCard>;
}

/** Returns a workflow for each manifest of a set that has been checked against this project, in the set's order. */
export function compileManifests(set: ManifestSet, project: ProjectValues): Workflow[] {
  const unchecked = (schema: JsonObject | null): Schema =>
    schema === null ? { "~standard": { validate: (value) => ({ value }) } } : standardSchema(schema, () => []);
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
  const sources = (b: Bindings): ReferenceSources => (staged ? withScratchRoot(b) : b);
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

/** Returns the steps with which a run can end. */
function lastSteps({ steps }: Manifest): ManifestStep[] {
  return routedSteps(steps, compensationIds(steps))
    .filter((routed) => successorsOf(routed).includes(END))
    .map(({ step }) => step);
}

/**
 * Returns a manifest's `result`, and infers it in one case that an example of AIP-15 relies on: the manifest ends with
 * a map, and its `outputs` is an object with a single list. The map's bare list could never fit, so it goes in there.
 */
function resultOf(manifest: Manifest): Manifest["result"] {
  const { result, outputs } = manifest;
  if (result !== undefined || outputs.type !== "object" || !isRecord(outputs.properties)) return result;
  const [last, ...otherLasts] = lastSteps(manifest);
  const [[name, schema] = [], ...otherProperties] = Object.entries(outputs.properties);
  if (last?.kind !== "map" || name === undefined || otherLasts.length + otherProperties.length > 0) return undefined;
  return isRecord(schema) && schema.type === "array" ? { [name]: `$steps.${last.id}` } : undefined;
}

function inputSchemaOf(manifest: Manifest): Schema {
  const { inputs } = manifest;
  const validate = validatorOf(inputs);
  // The scratch folder is made after this check, and replaces whatever the caller sent. A schema may require it.
  const expectsRoot = hasFiles(manifest) && Array.isArray(inputs.required) && inputs.required.includes(FS_ROOT);
  return standardSchema(
    inputs,
    (value) => validate(expectsRoot && isRecord(value) ? { ...value, [FS_ROOT]: "/" } : value),
    // A run that is started with no input, as a schedule's is, has an empty one.
    (value) => withDefaults(inputs, value ?? (inputs.type === undefined || inputs.type === "object" ? {} : value)),
  );
}

// These are getters, since a binding is loaded when it is first read.
const withScratchRoot = (b: Bindings): ReferenceSources => ({
  steps: b.steps,
  index: b.index,
  get item() {
    return b.item;
  },
  get input() {
    return isRecord(b.input) ? { ...b.input, [FS_ROOT]: scratchRoot(b) } : b.input;
  },
});

/** The steps that write the output files run last, so the run's result is computed and saved before them. */
function compileWithFiles(context: CompileContext): Pick<Workflow, "steps" | "output"> {
  const { manifest, select } = context;
  const exit = (last: string): string => `${last}:result`;
  const validate = validatorOf(manifest.outputs);
  const lasts = lastSteps(manifest).map(({ id }) => id);

  const saveResult = (last: string): Step => ({
    kind: "transform",
    id: exit(last),
    compute(b) {
      const output = select(resultOf(manifest) ?? `$steps.${last}`)(b);
      // A run that is about to fail must not write to the workspace.
      const violations = validate(output);
      if (violations.length > 0) throw new RunError("output_invalid", describeViolations("output", violations));
      return { output };
    },
    "~next": () => SYNC,
  });
  const steps = compileList(manifest.steps, context, { start: manifest.start, exit });
  return {
    steps: withFiles(context, [...steps, ...lasts.map(saveResult)]),
    output: (b) => lasts.map((last) => b.steps[exit(last)]).find(isRecord)?.output,
  };
}
