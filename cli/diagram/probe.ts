import { isRecord } from "../../contracts/json.js";
import type { Step } from "../../definition/kinds/index.js";
import type { Bindings } from "../../definition/step.js";

/** Enough for any honest body. One that walks a stand-in, as `while (item.next)` does, would never end. */
const MOST_READS = 10_000;

/**
 * The step that a body or a stage gives, learnt by calling it with a value that stands in for anything. That is safe
 * because they are pure. Returns `undefined` if it needs a real item.
 */
export function probe(produce: (anything: Bindings & number) => Step): Step | undefined {
  let reads = 0;
  const anything: Bindings & number = new Proxy(() => undefined, {
    apply: () => anything,
    get(_target, key): unknown {
      if (++reads > MOST_READS) throw new Error("the stand-in was read too often");
      if (key === Symbol.toPrimitive) return () => "…";
      return key === Symbol.iterator ? () => [anything, anything, anything].values() : anything;
    },
  }) as never;
  try {
    const step = produce(anything);
    return isRecord(step) && typeof step.kind === "string" ? step : undefined;
  } catch {
    return undefined;
  }
}
