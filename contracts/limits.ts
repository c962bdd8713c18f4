const KiB = 1024;
const MiB = 1024 * KiB;

/** The limits that users can meet. `docs/scale.md` states each one. */
export const limits = {
  /** How often a hook or a test's script is asked about one gate. Each edit of its value starts a quorum's count again. */
  asksOfOneGate: 1_000,
  /** The size of one value, as JSON. */
  valueBytes: 256 * MiB,
  /** How many parts a value may have, if a workflow on Temporal is to read it: see `large-values.ts`. */
  readParts: 15_000_000,
  /** How deeply a value's arrays and objects may nest. */
  valueDepth: 200,
  /** A value larger than this goes to storage, and history holds a reference. */
  inlineBytes: 32 * KiB,
  /** The same for a local activity's result, hundreds of which may share one workflow task. */
  inlineLocalBytes: 2 * KiB,
  /** A run's output larger than this is a reference in `outputs.result`. */
  resultBytes: 512 * KiB,
  /** A step's output larger than this is a preview in its record. */
  recordOutputBytes: 8 * KiB,
  /** How long one call of a selector, a body or a schema may compute on Temporal. */
  selectorMs: 5_000,
  /** How deeply steps may nest, subworkflows included. */
  stepDepth: 100,
  /** How many workflows the sub-agents of one agent may have under way at any one depth, unless it starts more itself. */
  overlappingWorkflows: 50,
  /** A timeout or a sleep: 100 years. */
  waitMs: 100 * 365 * 86_400_000,
  items: 10_000_000,
  branches: 1_000,
  /** How often one call may be lost with its worker. */
  losses: 5,
  records: 1_000,
  logs: 200,
  refs: 1_000,
  /** Open gates that `metadata.pending` lists. */
  listedGates: 1_000,
  /** Signals that are held for gates that have not opened yet, and the size of those that are not in storage. */
  heldAnswers: 100_000,
  heldBytes: 32 * MiB,
  /** How many of the latest event ids a run remembers, and as many paths of gates that have closed. */
  rememberedIds: 10_000,
  /** A history that cannot take a checkpoint fails here, short of Temporal's 51,200 events, 50 MiB and 10,000 signals. */
  rootEvents: 40_000,
  rootBytes: 40 * MiB,
  rootSignals: 9_000,
} as const;
