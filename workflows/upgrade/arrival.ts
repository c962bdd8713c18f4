// The new code's part in an upgrade. A root takes over the state that the old code has saved, and then walks its steps
// again, from the top or from its last checkpoint, following the journal.
import { acquirePermit } from "../../contracts/semaphore.js";
import type { Gathered, StandingClaim } from "../../contracts/upgrade.js";
import { runOperation } from "../calls/retrying.js";
import type { Checkpoint } from "../checkpoints/checkpoint.js";
import type { PackedFrame, PackedPosition } from "../checkpoints/position.js";
import type { Resumption } from "../children/protocol.js";
import { nonCancellable, rootContext } from "../context.js";
import { isoTime, type SavedRecords } from "../execution/records.js";
import type { RootExecution } from "../execution/root-execution.js";

/** What the checkpoint of an upgrade has beside those of a full history. An earlier release may have written it. */
export interface Upgrade {
  /** The records as they were at the checkpoint's `position`. */
  records?: SavedRecords;
  queued: boolean;
  /** The paths of the open gates that the new code lacks. */
  gone: string[];
  /** Those of the root and of its children. */
  claims: StandingClaim[];
  gathered: Gathered;
}

/** The frames of these steps keep what the old code has evaluated, which the new code must evaluate again. */
const EVALUATED = /^(tool|approval|suspend) /;

function frameAfterUpgrade(key: string, { state, undos, inner, ...rest }: PackedFrame): PackedFrame {
  const { resume, ...kept } = (state ?? {}) as { resume?: Resumption };
  const isStale = EVALUATED.test(key) && !("decision" in kept || "caught" in kept);
  const resumed = resume && { resume: { ...resume, position: afterUpgrade(resume.position), undone: undefined } };
  return {
    ...rest,
    state: isStale ? undefined : state && { ...kept, ...resumed },
    undos: undos?.map(() => []),
    inner: inner.map(([key, frame]) => [key, frameAfterUpgrade(key, frame)]),
  };
}

/** Returns a position from before an upgrade without its compensations, which the journal has now. */
export const afterUpgrade = ({ frame, holdsUndo: _, ...position }: PackedPosition): PackedPosition => ({
  ...position,
  undo: [],
  frame: frameAfterUpgrade("", frame),
});

/** Takes over from the old code. `from` is its version. Call it before any message or answer is received. */
export function arrive(root: RootExecution, { state }: Checkpoint, upgrade: Upgrade, from?: string): void {
  const { host, run } = root;
  const records = { steps: [], counts: {}, ...upgrade.records, events: state.records.events };
  // The workflows that held the gates have gone, so the root takes their answers until they open again.
  const gates = state.router.gates.map((known) => ({
    ...known,
    gate: { ...known.gate, run_id: host.runId },
    lineage: [],
    carried: true as const,
  }));
  root.restore({
    ...state,
    records,
    router: { ...state.router, gates },
    gates: { ...state.gates, open: [] },
    undone: undefined,
    // A run that has begun is not queued again, whatever the new code says.
    admission: state.admission ?? (upgrade.queued ? undefined : { at: state.startedAt }),
    claims: upgrade.claims,
  });
  root.debounced = !upgrade.claims.some(({ claim }) => claim.debounce);
  root.records.recall(state.records.steps);
  root.totals.addGathered(upgrade.gathered);
  const move = { from, to: run.environment.bundleVersion, at: isoTime(host.now()) };
  root.setMetadata("upgrades", [...(root.metadata.upgrades ?? []), move]);
  root.log("info", `upgraded from version ${from} to ${move.to}`);
}

/** Closes the gates that have gone, and makes the children's claims the root's, lest a semaphore find them abandoned. */
export async function settleIn(root: RootExecution, { gone, claims }: Upgrade): Promise<void> {
  const { runId: workflowId, firstRunId } = root.host;
  for (const path of gone) root.router.dropCarried((step) => step === path);
  const ctx = nonCancellable(rootContext(root));
  const renewing = claims
    .filter(({ claim }) => claim.workflow.workflowId !== workflowId)
    .map(({ key, claim }) =>
      runOperation(ctx, acquirePermit, { key, claim: { ...claim, workflow: { workflowId, firstRunId } } }),
    );
  // A step whose claim has been lost asks again.
  await Promise.allSettled(renewing);
}
