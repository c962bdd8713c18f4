import type { Envelope } from "../../contracts/envelope.js";
import type { Workflow } from "../../definition/workflow.js";
import type { Manifest } from "../../manifests/compile/manifest.js";
import { Flowchart } from "./flowchart.js";
import { markProgress } from "./mark-progress.js";
import type { Box } from "./outline.js";
import { outlineManifest } from "./outline-manifest.js";
import { outlineRecords } from "./outline-records.js";
import { outlineWorkflow } from "./outline-steps.js";

/** A workflow, and the manifest that it was compiled from, if any. */
export interface Definition {
  workflow: Workflow;
  manifest?: Manifest;
}

const outline = ({ workflow, manifest }: Definition): Box[] =>
  manifest === undefined ? outlineWorkflow(workflow) : outlineManifest(manifest);

/** A workflow as a Mermaid flowchart. */
export function drawWorkflow(definition: Definition): string {
  return new Flowchart(false).draw(definition.workflow.id, outline(definition), "done");
}

/** A run as a Mermaid flowchart, with each step's status. Given its workflow, it shows the steps not reached too. */
export function drawRun(envelope: Envelope, definition?: Definition): string {
  const boxes = definition === undefined ? outlineRecords(envelope) : outline(definition);
  const ending = definition !== undefined || envelope.status === "succeeded" ? "done" : undefined;
  return new Flowchart(true).draw(`${envelope.run_id} (${envelope.status})`, markProgress(boxes, envelope), ending);
}
