import type { Bindings } from "../step.js";
import type { Binding, IdsOf, Outputs } from "./facts.js";

/** What the compiler knows of the position of a list of steps in its workflow. It is exported as `Place`. */
export interface ListContext<Locals = unknown, Outer = unknown, Taken = unknown, Concurrent = boolean, Root = unknown> {
  /** The bindings other than `steps` and `run`. */
  locals: Locals;
  /** What the enclosing lists have bound. */
  outer: Outer;
  /** The ids that they have used. */
  taken: Taken;
  /** Inside an item or a parallel branch. */
  concurrent: Concurrent;
  /** The workflow's {@link Signature} if this is its own list, else `undefined`. */
  root: Root;
}

/** What a workflow's schemas say: what callers give, what `returns` must give, and what callers get. */
export interface Signature<Input = unknown, Returned = unknown, Output = unknown> {
  input: Input;
  returned: Returned;
  output: Output;
}

type Visible<P extends ListContext, Facts> = Extract<Facts, Binding> | Exclude<P["outer"], { id: IdsOf<Facts> }>;

/** A selector's argument, after the steps that established `Facts`. */
export type BindingsAt<P extends ListContext, Facts> = Flat<
  P["locals"] & { steps: Outputs<Visible<P, Facts>>; run: Bindings["run"] }
>;

type Flat<T> = { readonly [Key in keyof T]: T[Key] } extends infer All ? All : never;

/** The context of a list that is nested in the step `Id`. */
export type Inside<
  P extends ListContext,
  Facts,
  Id,
  Added = unknown,
  Concurrent extends boolean = P["concurrent"],
> = ListContext<
  unknown extends Added ? P["locals"] : Omit<P["locals"], keyof Added> & Added,
  Visible<P, Facts>,
  P["taken"] | IdsOf<Facts> | (string extends Id ? never : Id),
  Concurrent,
  undefined
>;

/** `Id` if it is free. Else a sentence, which the compiler's error then quotes. */
export type Free<Id extends string, P extends ListContext, Facts> = Id extends P["taken"] | IdsOf<Facts>
  ? `the step id '${Id}' is already taken: choose another`
  : Id;
