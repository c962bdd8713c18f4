import { defined } from "../contracts/json.js";
import type { Bindings } from "../definition/step.js";
import type { Execution } from "./execution/execution.js";
import { copyBytes, holdsBytes } from "./frozen.js";
import { type Scope, STEP_KEY } from "./scope.js";
import type { Value } from "./value.js";

export type Read = (value: Value | undefined, how?: "read" | "copy") => unknown;

export interface BindingSource {
  readonly runBinding: Bindings["run"];
  readonly read: Read;
}

/** What a selector gives in place of a result when it has read values that must first be loaded. */
export class Missing {
  constructor(readonly values: readonly Value[]) {}
}

/** Reads bindings for a workflow's selectors, and notes the stored values that they read before those are loaded. */
export class BindingReader implements BindingSource {
  /** How many reads have found their value still in storage. */
  missCount = 0;
  /** The values that have been missed and not yet loaded, each with the `missCount` of its latest miss. */
  readonly missed = new Map<Value, number>();
  /** The copies that the running selector has been given of values that hold bytes. */
  private readonly copies = new Map<Value, unknown>();

  constructor(private readonly execution: Execution) {}

  get runBinding(): Bindings["run"] {
    const { id, startedAt, scheduledAt, options } = this.execution.run;
    // The tags are copied, so that no selector can give the run to another tenant.
    return defined({ id, startedAt, scheduledAt, cwd: options.cwd, tags: options.tags && { ...options.tags } });
  }

  readonly read: Read = (value, how = "read") => {
    if (value === undefined) return undefined;
    if (!value.readable) {
      this.missed.set(value, ++this.missCount);
      throw new Error("this value is being loaded from storage; the selector will run again");
    }
    const read = value[how]();
    if (!holdsBytes(read)) return read;
    if (!this.copies.has(value)) this.copies.set(value, copyBytes(read));
    return this.copies.get(value);
  };

  /** Call this as a selector starts, so that it does not see what the last one did to its bytes. */
  dropCopies(): void {
    if (this.copies.size > 0) this.copies.clear();
  }

  missedSince(count: number): Missing | undefined {
    if (this.missCount === count) return undefined;
    return new Missing([...this.missed].flatMap(([value, at]) => (at > count ? [value] : [])));
  }
}

function stepsOf(scope: Scope, read: Read): Bindings["steps"] {
  const find = (id: string | symbol): Value | undefined =>
    typeof id === "string" ? scope.get(STEP_KEY + id) : undefined;
  return new Proxy(
    {},
    {
      get: (_, id) => read(find(id)),
      has: (_, id) => find(id) !== undefined,
      ownKeys: () => scope.stepIds(),
      getOwnPropertyDescriptor: (_, id) =>
        find(id) && { enumerable: true, configurable: true, get: () => read(find(id)) },
      set: (_, id) => {
        throw new TypeError(`b.steps.${String(id)} cannot be assigned: bindings are immutable`);
      },
    },
  );
}

interface View {
  scope: Scope;
  source: BindingSource;
  steps?: Bindings["steps"];
}

const KEYS = ["input", "steps", "run", "item", "index", "error", "outcome"];

/** All views share this handler, since a large map makes a million of them. */
const handler: ProxyHandler<View> = {
  get(view, key) {
    const { scope, source } = view;
    if (key === "run") return source.runBinding;
    if (key !== "steps") return KEYS.includes(key as string) ? source.read(scope.get(key as string)) : undefined;
    view.steps ??= stepsOf(scope, source.read);
    return view.steps;
  },
  has: (view, key) => keysOf(view).includes(key as string),
  ownKeys: (view) => keysOf(view),
  getOwnPropertyDescriptor: (view, key) =>
    keysOf(view).includes(key as string)
      ? { enumerable: true, configurable: true, get: () => handler.get?.(view, key, view) }
      : undefined,
  set: (_, key) => {
    throw new TypeError(`b.${String(key)} cannot be assigned: bindings are immutable`);
  },
};

const keysOf = ({ scope }: View): string[] =>
  KEYS.filter((key) => key === "steps" || key === "run" || scope.get(key) !== undefined);

/** A scope as selectors see it. Nothing is copied or decoded until it is read, so its size costs nothing. */
export function bindingsOf(scope: Scope, source: BindingSource): Bindings {
  return new Proxy<View>({ scope, source, steps: undefined }, handler) as unknown as Bindings;
}
