import { isRecord } from "../contracts/json.js";
import type { Step } from "./kinds/index.js";
import type { Stage } from "./kinds/pipeline.js";
import type { Bindings } from "./step.js";

/** Limits how many nested fan-outs are looked into, since a recursive body returns a map with the same body again. */
export const DEEPEST_PROBE = 4;

/** Stops a body that would loop for ever over the placeholder item, as `while (item.next)` does. */
const MOST_READS = 10_000;

/**
 * Returns the step that a body or a stage gives when it is called with a placeholder, on which every read and call
 * succeeds. Calling it is safe because it must be pure. Returns `undefined` if it needs a real item.
 */
export function probeStage(stage: Stage): Step | undefined {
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
    const step = stage(anything, anything, anything, anything);
    return isRecord(step) && typeof step.kind === "string" ? step : undefined;
  } catch {
    return undefined;
  }
}
