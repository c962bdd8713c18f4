import type { TaskGraph } from "../../contracts/graphs/graph.js";
import type { Schema, SchemaInput, SchemaOutput } from "../../contracts/schema.js";
import type { Step, StepKind } from "../kinds/index.js";
import type { ResultOptions } from "../result-options.js";
import type { Bindings, WorkflowOutcome } from "../step.js";
import type { Tool } from "../tool.js";
import type { BuilderMethod, InputOf, OutputOf, Workflow } from "../workflow.js";
import type { Bind, Built, Either, Exit, ExitsOf, FactsOf, IdsOf, LastOf, Maybe, Nothing } from "./facts.js";
import type { BindingsAt, Free, Inside, ListContext, Signature } from "./list-context.js";
import type { LoopBuilder, Remembering } from "./loop-builder.js";
import type * as Options from "./step-options.js";

/** The builder that adding the step `Id` gives. `Inner` is what the steps nested in it leave in the scope. */
export type Next<P extends ListContext, Earlier, Id extends string, Value, Inner = never> = P["root"] extends Signature
  ? WorkflowBuilder<P, P["root"], Earlier, Id, Value, Inner>
  : AfterStep<P, Earlier, Id, Value, Inner>;

/** Returns the steps of a nested list, by adding to an empty builder. */
export type List<P extends ListContext, Result> = (s: StepsBuilder<P, never, undefined>) => Result;

type ItemContext<P extends ListContext, Facts, Id, Item> = Inside<P, Facts, Id, { item: Item; index: number }, true>;

/** Each method gives a new builder with one more step, and leaves this one as it was. */
export interface StepsBuilder<P extends ListContext, Facts, Last> extends Built<Facts, Last> {
  /** Calls a tool, through its own `execute` or one of the `candidates`. */
  tool<Id extends string, T extends Tool>(
    id: Free<Id, P, Facts>,
    options: Options.ToolOptions<BindingsAt<P, Facts>, T> & Options.Candidates<NoInfer<T>>,
  ): Next<P, Facts, Id, SchemaOutput<T["outputSchema"]>>;

  /** Prompts an agent. Its output has `text`; with an `outputSchema`, `output`; with `result`, a checked `body`. */
  agent<
    Id extends string,
    S extends Schema = never,
    Checked extends true | ResultOptions = never,
    Callees extends readonly unknown[] = readonly unknown[],
    Detailed extends boolean = false,
  >(
    id: Free<Id, P, Facts>,
    options: Options.AgentOptions<BindingsAt<P, Facts>, S, IdsOf<Facts | P["outer"]> | NoInfer<Id>> &
      Options.AgentTools<BindingsAt<P, Facts>, Callees, Detailed> & {
        result?: Checked;
      },
  ): Next<P, Facts, Id, Options.AgentOutput<S, Checked, Detailed>>;

  /** Computes a value, with a pure function. */
  transform<Id extends string, Value>(
    id: Free<Id, P, Facts>,
    compute: (b: BindingsAt<P, Facts>) => Value,
  ): Next<P, Facts, Id, Awaited<Value>>;

  /** Runs `body` for each item. Its output is an array, in item order. */
  map<Id extends string, Item, Body extends Built, Mode extends Options.OnError = "throw">(
    id: Free<Id, P, Facts>,
    options: Options.MapOptions<
      BindingsAt<P, Facts>,
      Item,
      Mode,
      (
        s: StepsBuilder<ItemContext<P, Facts, Id, Item>, never, undefined>,
        item: Item,
        index: number,
        b: BindingsAt<P, Facts>,
      ) => Body
    >,
  ): Next<P, Facts, Id, Options.FanOutOutput<Mode, LastOf<Body>, Item>>;

  /** Takes each item through the stages, with no barrier between them. */
  pipeline<Id extends string, Item, Stages extends Built, Mode extends Options.OnError = "throw">(
    id: Free<Id, P, Facts>,
    options: Options.PipelineOptions<
      BindingsAt<P, Facts>,
      Item,
      Mode,
      (p: StagesBuilder<ItemContext<P, Facts, Id, Item>, Item, undefined>) => Stages
    >,
  ): Next<P, Facts, Id, Options.FanOutOutput<Mode, LastOf<Stages>, Item>>;

  /** Runs the branches at once. Its output has each branch's last output, under the branch's name. */
  parallel<Id extends string, Branches extends Record<string, Built>>(
    id: Free<Id, P, Facts>,
    branches: { [Name in keyof Branches]: List<Inside<P, Facts, Id, unknown, true>, Branches[Name]> },
  ): Next<P, Facts, Id, { [Name in keyof Branches]: LastOf<Branches[Name]> }, FactsOf<Branches[keyof Branches]>>;

  /** Runs the branches at once, until the first ends. Its output is `{ winner, output }`, which narrows by `winner`. */
  race<Id extends string, Branches extends Record<string, Built>>(
    id: Free<Id, P, Facts>,
    branches: { [Name in keyof Branches]: List<Inside<P, Facts, Id>, Branches[Name]> },
  ): Next<P, Facts, Id, Won<Branches>, Maybe<FactsOf<Branches[keyof Branches]>>>;

  /** Runs `then` or `otherwise`. Its output is the last of the side that ran. */
  branch<Id extends string, Then extends Built, Otherwise extends Built = Nothing>(
    id: Free<Id, P, Facts>,
    options: {
      cond: (b: BindingsAt<P, Facts>) => unknown;
      then: List<Inside<P, Facts, Id>, Then>;
      otherwise?: List<Inside<P, Facts, Id>, Otherwise>;
    },
  ): Next<P, Facts, Id, LastOf<Then> | LastOf<Otherwise>, Either<Then, Otherwise>>;

  /** Repeats `body`. It comes before the options so that `while` knows its steps. */
  loop<Id extends string, Body extends Built>(
    id: Free<Id, P, Facts>,
    body: (s: LoopBuilder<Inside<P, Facts, Id>>) => Body,
    options: Options.LoopOptions<BindingsAt<P, Facts | Maybe<FactsOf<Body>>>> & Remembering<Body>,
  ): Next<P, Facts, Id, LastOf<Body> | undefined, Maybe<FactsOf<Body>>>;

  /** Waits for a person's decision. A rejection fails the step, unless it has `onApprove` or `continueOnReject`. */
  approval<
    Id extends string,
    S extends Schema = Schema,
    Shown extends SchemaInput<S> = never,
    Approved extends Built = Nothing,
    Rejected extends Built = Nothing,
    Quorum extends number = never,
  >(
    id: Free<Id, P, Facts>,
    options: Options.ApprovalOptions<BindingsAt<P, Facts>, S, Shown, Quorum> & {
      onApprove?: List<Inside<P, Facts | Bind<Id, Options.Decided<S, Shown, Quorum>>, Id>, Approved>;
      onReject?: List<Inside<P, Facts | Bind<Id, Options.Decided<S, Shown, Quorum>>, Id>, Rejected>;
    },
  ): Next<P, Facts, Id, Options.Decided<S, Shown, Quorum>, Either<Approved, Rejected>>;

  /** Waits for an event. Its output is the event's payload, or what `output` makes of it. */
  suspend<Id extends string, Event extends string, S extends Schema = Schema, Output = SchemaOutput<S>>(
    id: Free<Id, P, Facts>,
    options: Options.SuspendOptions<BindingsAt<P, Facts>, Event, S, Output>,
  ): Next<P, Facts, Id, Awaited<Output>>;

  /** Waits on a durable timer. */
  sleep<Id extends string>(
    id: Free<Id, P, Facts>,
    options: Options.SleepOptions<BindingsAt<P, Facts>>,
  ): Next<P, Facts, Id, undefined>;

  /** Makes one step of several, such as to give them one `catch`. */
  group<Id extends string, Steps extends Built>(
    id: Free<Id, P, Facts>,
    steps: List<Inside<P, Facts, Id>, Steps>,
  ): Next<P, Facts, Id, LastOf<Steps>, FactsOf<Steps>>;

  /** Runs another workflow, which sees none of these bindings. With `detach`, it starts a run, and gives `{ runId }`. */
  subworkflow<Id extends string, W extends Workflow, Detached extends boolean = false>(
    id: Free<Id, P, Facts>,
    options: { workflow: W; detach?: Detached } & Options.SubworkflowInput<BindingsAt<P, Facts>, InputOf<W>>,
  ): Next<P, Facts, Id, Detached extends true ? { runId: string } : OutputOf<W>>;

  /** Runs a graph of dependent tasks. Its output is the outcome, or the graph's id if the run does not wait. */
  graph<Id extends string, const G extends TaskGraph>(
    id: Free<Id, P, Facts>,
    options: Options.GraphOptions<BindingsAt<P, Facts>, G>,
  ): Next<P, Facts, Id, Options.GraphOutput<G>>;

  /** Ends the workflow early: well, with `output`, or badly, with `error`. */
  end<Id extends string>(
    id: EndId<Id, P, Facts>,
    options: Options.EndError<BindingsAt<P, Facts>>,
  ): Next<P, Facts, Id, never>;
  end<Id extends string, Output = undefined>(
    id: EndId<Id, P, Facts>,
    options?: { output?: (b: BindingsAt<P, Facts>) => Output; error?: never },
  ): Next<P, Facts, Id, never, Exit<Awaited<Output>>>;

  /** Adds a plain step. Its output is `unknown`. */
  step<Id extends string>(step: Step & { id: Free<Id, P, Facts> }): Next<P, Facts, Id, unknown>;
}

/** Fails to compile unless {@link StepsBuilder} has a method for every kind of step. */
type _KindMethods = Pick<StepsBuilder<ListContext, never, never>, StepKind>;

/** A branch that ends the workflow is never seen to have won. */
type Won<Branches extends Record<string, Built>> = {
  [Name in keyof Branches]: [LastOf<Branches[Name]>] extends [never]
    ? never
    : { winner: `${Exclude<Name, symbol>}`; output: LastOf<Branches[Name]> };
}[keyof Branches];

type EndId<Id extends string, P extends ListContext, Facts> = P["concurrent"] extends true
  ? "an item or a parallel branch cannot end the workflow, nor can a finally"
  : Free<Id, P, Facts>;

/** A builder with at least one step, to which `catch` and `compensate` apply. */
export interface AfterStep<P extends ListContext, Earlier, Id extends string, Value, Inner>
  extends StepsBuilder<P, Earlier | Inner | Bind<Id, Value>, Value> {
  /** Handles the last step's failure, which is `b.error`. The handler's last output is bound in its place, unless it has `rethrow`. */
  catch<Handler extends Built, Rethrow extends boolean = false>(
    steps: List<Inside<P, Earlier | Maybe<Inner>, Id, Required<Pick<Bindings, "error">>>, Handler>,
    options?: { codes?: readonly string[]; rethrow?: Rethrow },
  ): Next<
    P,
    Earlier,
    Id,
    Rethrow extends true ? Value : Value | LastOf<Handler>,
    (Rethrow extends true ? Inner : Maybe<Inner>) | Extract<FactsOf<Handler>, Exit>
  >;

  /** Undoes the last step, if the run later fails or is cancelled. */
  compensate(steps: List<Inside<P, Earlier | Inner | Bind<Id, Value>, Id>, Built>): this;
}

export interface StagesBuilder<P extends ListContext, Item, Prev> extends Built<never, Prev> {
  /** Adds a stage. `prev` is the item's output from the stage before. */
  stage<Stage extends Built>(
    steps: (
      s: StepsBuilder<P, never, undefined>,
      item: Item,
      index: number,
      prev: Prev,
      b: BindingsAt<P, never>,
    ) => Stage,
  ): StagesBuilder<Inside<P, FactsOf<Stage>, never>, Item, LastOf<Stage>>;
}

type Result<S extends Signature, Facts, Value> = unknown extends S["output"] ? Value | ExitsOf<Facts> : S["output"];

/** Any step may have been the last to run, so a `finally` cannot count on an output. */
interface FinallyMethod<P extends ListContext, Input, Facts, Output> extends BuilderMethod {
  (
    steps: List<Inside<P, Maybe<Facts>, never, { outcome: WorkflowOutcome<Output> }, true>, Built>,
  ): Workflow<Input, Output>;
}

/** A workflow that has its output, and to which only a `finally` can be added. */
export interface ReturningWorkflow<P extends ListContext, Input, Facts, Output> extends Workflow<Input, Output> {
  /** Sets the steps that run however the workflow ends. They read `b.outcome`. It is the last call of a chain. */
  finally: FinallyMethod<P, Input, Facts, Output>;
}

/** A workflow as it stands, to which more steps can be added. */
export interface WorkflowBuilder<P extends ListContext, S extends Signature, Earlier, Id extends string, Value, Inner>
  extends AfterStep<P, Earlier, Id, Value, Inner>,
    ReturningWorkflow<P, S["input"], Earlier | Inner | Bind<Id, Value>, Result<S, Earlier | Inner, Value>> {
  /** Sets the workflow's output, which is otherwise the last step's. */
  returns<Output extends S["returned"]>(
    output: (b: BindingsAt<P, Earlier | Inner | Bind<Id, Value>>) => Output,
  ): ReturningWorkflow<P, S["input"], Earlier | Inner | Bind<Id, Value>, Result<S, Earlier | Inner, Awaited<Output>>>;
}
