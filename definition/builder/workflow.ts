import type { Schema, SchemaInput, SchemaOutput } from "../../contracts/schema.js";
import type { Step } from "../kinds/index.js";
import type { Bindings, Selector } from "../step.js";
import type { Tenancy, Workflow } from "../workflow.js";
import type { ListContext, Signature } from "./list-context.js";
import { StepList, stepsOf } from "./step-list.js";
import type { StepsBuilder } from "./steps-builder.js";

type Header = Omit<Workflow, "steps" | "output" | "finally" | "~types">;

function addFinally(this: Workflow, build: unknown): Workflow {
  const steps = stepsOf(build, this.id, "finally");
  return Object.assign(Object.create(Object.getPrototypeOf(this)), this, { finally: steps });
}
// The method has the name of the field that it sets, so the checker must be able to tell the two apart.
addFinally["~method"] = true;

/** The method is not enumerable, so that it is no field of the workflow. */
function offerFinally(workflow: object): object {
  return "finally" in workflow ? workflow : Object.defineProperty(workflow, "finally", { value: addFinally });
}

/** Its own enumerable properties are exactly those of a plain workflow, so there is no final call to forget. */
class WorkflowStepList extends StepList {
  constructor(header: object, steps: readonly Step[]) {
    super(steps);
    Object.assign(this, header, { steps });
    offerFinally(this);
  }

  returns(output: Selector): object {
    return offerFinally({ ...this, output });
  }

  protected override withSteps(steps: readonly Step[]): StepList {
    return new WorkflowStepList(this, steps);
  }
}

/** Starts a workflow whose bindings are inferred. It is a whole workflow after each step that is added. */
export function workflow<In extends Schema = Schema, Out extends Schema = Schema>(
  header: Omit<Header, "inputSchema" | "outputSchema" | keyof Tenancy> & {
    inputSchema?: In;
    outputSchema?: Out;
  } & Tenancy<{ input: SchemaOutput<NoInfer<In>>; run: Bindings["run"] }>,
): StepsBuilder<
  ListContext<
    { input: SchemaOutput<In> },
    never,
    never,
    false,
    Signature<SchemaInput<In>, SchemaInput<Out>, SchemaOutput<Out>>
  >,
  never,
  undefined
> {
  return new WorkflowStepList(header, []) as never;
}
