import { dice } from "./dice.mjs";

const LEAVES = [
  ..."activity local batch charge charge flaky large limited transform approval suspend sleep agent graph".split(" "),
  ..."quorum heavy text blocks rejects throws".split(" "),
];
const NESTS = "group subworkflow loop branch parallel race catch rethrow map map pipeline".split(" ");
const ENDINGS = ["succeed", "succeed", "end", "fail", "cancel"];

/** Enough time in selectors that the workflow records the results of all that follow. */
const RECORDING = { kind: "heavy", rounds: 10 };

const only = (id, steps, options = {}) => ({ id, steps, ending: "succeed", options });

/** One of these is always under way, so that every fault meets side effects, and a cap that is about to be reached. */
export const PAYMENTS = only(
  "payments",
  [true, false].map((undoable) => ({ kind: "payments", undoable, ms: 100 })),
);
export const SPENDING = only("spending", [{ kind: "spending" }], { maxTotalCostUsd: 0.1 });

/** One run of this lasts through all the faults, and continues as new on the way. */
export const EVENT_LOOP = only("event-loop", [{ kind: "events" }]);

/** Workflows as data, which `project/workflows.mjs` turns into steps on either host. */
export function generateShapes(seed, count) {
  const { between, oneIn, deck } = dice(seed, "shapes");
  const [leaf, nest, ending] = [LEAVES, NESTS, ENDINGS].map(deck);
  const list = (depth, length = between(1, 2)) => Array.from({ length }, () => shape(depth));

  function shape(depth) {
    if (depth === 0 || oneIn(3)) return { kind: leaf(), fails: oneIn(5), undoable: oneIn(2), ms: between(0, 200) };
    const kind = nest();
    const steps = list(depth - 1);
    if (["branch", "parallel", "race", "catch", "rethrow"].includes(kind))
      return { kind, steps, others: list(depth - 1) };
    if (kind === "subworkflow" && !oneIn(3)) return { kind, steps, closing: list(0, 1) };
    if (!["map", "pipeline"].includes(kind)) return { kind, steps };
    return { kind, steps, items: between(2, 4), collect: oneIn(2), cap: between(0, 2), shardSize: between(1, 3) };
  }

  return Array.from({ length: count }, (_, n) => ({
    id: `chaos-${n}`,
    steps: [...(n % 5 === 0 ? [RECORDING] : []), ...list(2, 3)],
    ending: ending(),
    closing: n % 2 === 0 ? list(0, 1) : undefined,
    options: oneIn(2) ? { maxTotalCostUsd: 1_000 } : {},
  }));
}
