import type { Binding, Built, Declaration, FactsOf, IdsOf, Maybe, ValueOf } from "./facts.js";
import type { ListContext } from "./list-context.js";
import type { StepsBuilder } from "./steps-builder.js";

type Declared<Outputs> = { [Id in keyof Outputs & string]: Binding<Id, Outputs[Id]> }[keyof Outputs & string];

export interface LoopBuilder<P extends ListContext> extends StepsBuilder<P, never, undefined> {
  /**
   * Declares the outputs that the body reads from its previous iteration. They cannot be inferred, as their steps
   * come later. The loop checks the declaration against those steps.
   */
  previous<Outputs extends object>(): StepsBuilder<
    ListContext<P["locals"], P["outer"] | Maybe<Declared<Outputs>>, P["taken"], P["concurrent"], undefined>,
    { [Id in keyof Outputs & string]: Declaration<Id, Outputs[Id]> }[keyof Outputs & string],
    undefined
  >;
}

type Broken<Facts, All = Facts> =
  Facts extends Declaration<infer Id, infer Value>
    ? Id extends IdsOf<All>
      ? [ValueOf<All, Id>] extends [Value | undefined]
        ? never
        : `the step '${Id}' does not give what previous() declares`
      : `previous() declares '${Id}', which is no step of this loop`
    : never;

/**
 * `unknown` if the body's steps give what `previous` has declared. Otherwise a sentence, which the compiler's error
 * quotes.
 */
export type Remembering<Body extends Built> = [Broken<FactsOf<Body>>] extends [never] ? unknown : Broken<FactsOf<Body>>;
