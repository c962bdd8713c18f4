import type { ReferenceSources } from "../../contracts/references.js";
import type { DriverCard } from "../../definition/driver.js";
import type { Step } from "../../definition/kinds/index.js";
import type { Bindings, Selector } from "../../definition/step.js";
import type { ToolRoute } from "../../definition/tool-route.js";
import type { Workflow } from "../../definition/workflow.js";
import type { Manifest, ManifestStep } from "./manifest.js";

/** What compiling one step needs of the manifest and the project around it. */
export interface CompileContext {
  manifest: Manifest;
  tool(id: string): ToolRoute;
  driver(card: DriverCard): DriverCard;
  workflow(id: string): Workflow;
  list(steps: readonly ManifestStep[]): Step[];
  /** Returns the bindings as references see them. */
  sources(b: Bindings): ReferenceSources;
  /** Returns a selector that resolves the references in a value. */
  select(value: unknown): Selector;
}

/** A compiled step that `compileList` has not yet connected to its successors. */
export interface CompiledStep {
  step: Step;
  /** Returns the id of the step to run next, or `$end`. Default: the routed step's `defaultNext`. */
  route?(b: Bindings): string;
  /** Whether the step ended with no output of its own, so that its `outputs` do not apply. */
  hasNoOutput?(b: Bindings): boolean;
}
