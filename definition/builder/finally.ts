import type { Workflow } from "../workflow.js";
import { stepsOf } from "./step-list.js";

/** The builder's `.finally()`. It has the name of the field that it sets, so the checker must tell the two apart. */
export function addFinally(this: Workflow, build: unknown): Workflow {
  const steps = stepsOf(build, this.id, "finally");
  return Object.assign(Object.create(Object.getPrototypeOf(this)), this, { finally: steps });
}
