import { RunError } from "../../contracts/errors.js";
import { describeValue } from "../../contracts/text.js";
import type { Step, StepKind } from "../kinds/index.js";
import type { ParallelStep } from "../kinds/parallel.js";
import type { Stage } from "../kinds/pipeline.js";
import type { Bindings } from "../step.js";

type Fields = Record<string, unknown>;
type Build = (s: StepList, ...rest: unknown[]) => unknown;

/**
 * What a builder is at run time; `StepsBuilder` is its type. It only assembles plain steps, which are checked as any
 * others are. A map's body uses it once for each item, so it keeps no state but its steps.
 */
export class StepList implements Record<StepKind, unknown> {
  constructor(readonly steps: readonly Step[]) {}

  tool(id: string, fields: Fields): StepList {
    return this.add("tool", id, fields);
  }

  agent(id: string, fields: Fields): StepList {
    return this.add("agent", id, fields);
  }

  transform(id: string, compute: unknown): StepList {
    return this.add("transform", id, { compute });
  }

  map(id: string, { body, ...fields }: Fields): StepList {
    const build = callback(body, id, "body");
    return this.add("map", id, {
      ...fields,
      body: (item: unknown, index: number, b: Bindings) => asOne(stepsOf(build, id, "body", item, index, b), "item"),
    });
  }

  pipeline(id: string, { stages, ...fields }: Fields): StepList {
    const built = callback<(p: StageList) => unknown>(stages, id, "stages")(new StageList(id, []));
    if (!(built instanceof StageList)) throw notReturned(id, "stages", built);
    return this.add("pipeline", id, { ...fields, stages: built.stages });
  }

  parallel(id: string, branches: Fields): StepList {
    return this.add("parallel", id, { branches: branchesOf(branches, id) });
  }

  race(id: string, branches: Fields): StepList {
    return this.add("race", id, { branches: branchesOf(branches, id) });
  }

  branch(id: string, fields: Fields): StepList {
    return this.add("branch", id, withLists(fields, id, ["then", "otherwise"]));
  }

  loop(id: string, body: unknown, fields: Fields): StepList {
    return this.add("loop", id, { ...fields, body: stepsOf(body, id, "body") });
  }

  previous(): StepList {
    return this;
  }

  approval(id: string, fields: Fields): StepList {
    return this.add("approval", id, withLists(fields, id, ["onApprove", "onReject"]));
  }

  suspend(id: string, fields: Fields): StepList {
    return this.add("suspend", id, fields);
  }

  sleep(id: string, fields: Fields): StepList {
    return this.add("sleep", id, fields);
  }

  group(id: string, steps: unknown): StepList {
    return this.add("group", id, { steps: stepsOf(steps, id, "steps") });
  }

  subworkflow(id: string, fields: Fields): StepList {
    return this.add("subworkflow", id, fields);
  }

  graph(id: string, fields: Fields): StepList {
    return this.add("graph", id, fields);
  }

  end(id: string, fields: Fields = {}): StepList {
    return this.add("end", id, fields);
  }

  step(step: Step): StepList {
    return this.withSteps([...this.steps, step]);
  }

  catch(steps: unknown, fields?: Fields): StepList {
    return this.amend("catch", (id) => ({ ...fields, steps: stepsOf(steps, id, "catch") }));
  }

  compensate(steps: unknown): StepList {
    return this.amend("compensate", (id) => asOne(stepsOf(steps, id, "compensate"), `undo-${id}`));
  }

  protected withSteps(steps: readonly Step[]): StepList {
    return new StepList(steps);
  }

  private add(kind: StepKind, id: string, fields: Fields): StepList {
    if (typeof id !== "string") throw misuse(`.${kind}() takes the step's id first, but got ${describeValue(id)}`);
    return this.step({ kind, id, ...fields } as Step);
  }

  private amend(field: "catch" | "compensate", make: (id: string) => unknown): StepList {
    const last = this.steps.at(-1);
    if (last === undefined) throw misuse(`.${field}() applies to the step before it, and there is none`);
    if (last[field] !== undefined) throw misuse(`the step "${last.id}" has a ${field} already, and can have only one`);
    return this.withSteps([...this.steps.slice(0, -1), { ...last, [field]: make(last.id) }]);
  }
}

class StageList {
  constructor(
    private readonly id: string,
    readonly stages: readonly Stage[],
  ) {}

  stage(steps: unknown): StageList {
    const name = `stage-${this.stages.length + 1}`;
    const build = callback(steps, this.id, name);
    const stage: Stage = (...args) => asOne(stepsOf(build, this.id, name, ...args), name);
    return new StageList(this.id, [...this.stages, stage]);
  }
}

export function stepsOf(build: unknown, id: string, field: string, ...args: unknown[]): readonly Step[] {
  const built = callback(build, id, field)(new StepList([]), ...args);
  if (!(built instanceof StepList)) throw notReturned(id, field, built);
  return built.steps;
}

function branchesOf(branches: Fields, id: string): ParallelStep["branches"] {
  return Object.entries(branches).map(([name, build]) => ({ id: name, steps: stepsOf(build, id, name) }));
}

function withLists(fields: Fields, id: string, names: readonly string[]): Fields {
  const built = { ...fields };
  for (const name of names) if (built[name] !== undefined) built[name] = stepsOf(built[name], id, name);
  return built;
}

/** Where a plain workflow takes one step, several become a group. */
function asOne(steps: readonly Step[], id: string): Step {
  return (steps.length === 1 && steps[0]) || { kind: "group", id, steps };
}

function callback<F = Build>(value: unknown, id: string, field: string): F {
  if (typeof value === "function") return value as F;
  throw misuse(`"${field}" of the step "${id}" must be a function that adds to a builder, not ${describeValue(value)}`);
}

function notReturned(id: string, field: string, got: unknown): RunError {
  return misuse(`"${field}" of the step "${id}" must return the builder that it adds to, not ${describeValue(got)}`);
}

function misuse(reason: string): RunError {
  return new RunError("invalid_workflow", reason);
}
