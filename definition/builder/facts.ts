// What the compiler knows of the steps so far is a union of facts. A union stays flat however long a workflow grows,
// where an object type that each step extends would reach the compiler's depth limit.
// `extends infer All` changes no type: it has editors, errors and declaration files spell one out, and not name it.

/** `b.steps[Id]` may be a `Value`. Several bindings of one id add up. */
export interface Binding<Id extends string = string, Value = unknown> {
  id: Id;
  value: Value;
}

/** An `end` step may end the workflow with a `Value`. */
export interface Exit<Value = unknown> {
  exit: Value;
}

/** A loop's body has declared that its step `Id` gives a `Value`. */
export interface Declaration<Id extends string = string, Value = unknown> {
  declared: Binding<Id, Value>;
}

/** An id that is computed at run time tells the compiler nothing. */
export type Bind<Id extends string, Value> = Id extends unknown
  ? Record<never, never> extends Record<Id, true>
    ? never
    : Binding<Id, Value>
  : never;

export type IdsOf<Facts> = Facts extends Binding<infer Id> ? Id : never;

export type ValueOf<Facts, Id> = Facts extends { id: Id; value: infer Value } ? Value : never;

export type ExitsOf<Facts> = Facts extends Exit<infer Value> ? Value : never;

/** The steps may not have run. */
export type Maybe<Facts> = Facts | Bind<IdsOf<Facts>, undefined> extends infer All ? All : never;

/** The type of `b.steps`. */
export type Outputs<Facts> = { readonly [B in Extract<Facts, Binding> as B["id"]]: B["value"] } extends infer All
  ? All
  : never;

/** What a callback gives back: a list of steps, with all that they bind and the output of the last. */
export interface Built<Facts = unknown, Last = unknown> {
  /** For the compiler only: never set. */
  readonly "~built": { facts: Facts; last: Last };
}

export type FactsOf<B extends Built> = B["~built"]["facts"];
export type LastOf<B extends Built> = B["~built"]["last"];

/** A list that was left out. */
export type Nothing = Built<never, undefined>;

/**
 * The facts after exactly one of two lists has run. If one list ends the workflow, the other's steps are sure to have
 * run.
 */
export type Either<A extends Built, B extends Built> = Side<A, B> | Side<B, A> extends infer All ? All : never;

type Side<This extends Built, Other extends Built> = [LastOf<This>] extends [never]
  ? Extract<FactsOf<This>, Exit> | Bind<Exclude<IdsOf<FactsOf<This>>, IdsOf<FactsOf<Other>>>, undefined>
  : FactsOf<This> | Bind<Exclude<IdsOf<FactsOf<Other>>, IdsOf<FactsOf<This>>>, undefined>;
