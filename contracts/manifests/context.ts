import type { DriverCard } from "../drivers.js";
import type { Bindings, Selector, Step, ToolRoute } from "../steps.js";
import type { Workflow } from "../workflow.js";
import type { Manifest, ManifestStep } from "./manifest.js";
import type { Sources } from "./references.js";

/** What compiling one step needs of the manifest and the project around it. */
export interface Context {
  manifest: Manifest;
  tool(id: string): ToolRoute;
  driver(card: DriverCard): DriverCard;
  workflow(id: string): Workflow;
  list(steps: readonly ManifestStep[]): Step[];
  /** The bindings as references see them. */
  sources(b: Bindings): Sources;
  /** The selector that resolves the references in a value. */
  select(value: unknown): Selector;
}

/** A step without its place in a list. */
export interface Compiled {
  step: Step;
  /** The id of the step to run next, or `$end`. Default: the stop's `onward`. */
  route?(b: Bindings): string;
  /** Whether the step ended with no output of its own, so that its `outputs` do not apply. */
  gaveNothing?(b: Bindings): boolean;
}
