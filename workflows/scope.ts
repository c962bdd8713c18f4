import type { Value } from "./value.js";

/** A step's output is bound under its id after this prefix. Other keys, such as `input`, are the interpreter's. */
export const STEP_KEY = "steps.";

/** The key of a binding that replaces the run's seed of idempotency keys. */
export const KEY_SEED = "key seed";

/** The key of a binding that has a workflow's path, in a site that stands for its `finally` among compensations. */
export const CLOSES = "closes";

/** One layer of bindings. A key that this layer lacks is looked up in its parent. */
export class Scope {
  private copy?: Scope;

  constructor(
    readonly parent?: Scope,
    readonly own: Map<string, Value> = new Map(),
  ) {}

  child(...entries: [string, Value][]): Scope {
    return new Scope(this, new Map(entries));
  }

  get(key: string): Value | undefined {
    return this.own.get(key) ?? this.parent?.get(key);
  }

  set(key: string, value: Value): void {
    this.own.set(key, value);
    this.copy = undefined;
  }

  /** The ids of the steps whose outputs are visible here. */
  stepIds(): string[] {
    const own = [...this.own.keys()].filter((key) => key.startsWith(STEP_KEY)).map((key) => key.slice(STEP_KEY.length));
    return [...new Set([...(this.parent?.stepIds() ?? []), ...own])];
  }

  /** The bindings as they are now, whatever is bound later. Layers that have not changed are shared. */
  snapshot(): Scope {
    const parent = this.parent?.snapshot();
    if (this.copy === undefined || this.copy.parent !== parent) this.copy = new Scope(parent, new Map(this.own));
    return this.copy;
  }
}
