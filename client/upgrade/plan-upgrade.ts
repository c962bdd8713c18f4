import { checkpointIn } from "../../contracts/checkpoint.js";
import { RunError } from "../../contracts/errors.js";
import { type Following, lackingAspect, reachOf } from "../../contracts/follow.js";
import type { Json } from "../../contracts/json.js";
import type { ChildUndo } from "../../contracts/undo.js";
import type { Commit } from "../../contracts/upgrade.js";
import { putJournal } from "../../storage/journal.js";
import { filterUndo } from "../../storage/undo.js";
import type { ClientContext } from "../context.js";
import type { DescribedRun } from "../describe-run.js";
import { type Comparison, compare } from "../plan/compare.js";
import { runPlan } from "../plan/run-plan.js";
import { readStart } from "../retry/read-arguments.js";
import { joinGathered } from "./gathered.js";
import { readOpenJournal } from "./open-journal.js";
import { refusal } from "./refusal.js";
import type { Standings } from "./standings.js";

export interface PlannedUpgrade extends Comparison {
  /** The version that has made the plan. */
  version?: string;
  /** Returns what the root needs to carry the plan out. Call it only if every risk has been accepted. */
  toCommit(accepted: string[]): Promise<Omit<Commit, "type" | "token">>;
}

/** Plans from the run's last checkpoint, or from the top if the new code cannot go on from there. */
export async function planUpgrade(
  context: ClientContext,
  run: DescribedRun,
  standings: Standings,
  fromTop = false,
): Promise<PlannedUpgrade> {
  const { storage } = context;
  const { root, all } = standings;
  const { args, continuedFrom } = await readStart(context, run);
  const position = fromTop ? undefined : checkpointIn(args, continuedFrom)?.position;
  const { builder, undo } = await readOpenJournal(context, run, standings, fromTop);

  const store = async (undo: ChildUndo[], accepted: string[]): Promise<Following> => ({
    journal: await putJournal(storage, { ...builder.journal(), undo }),
    reach: reachOf(builder.entries.keys()),
    upgrade: {
      number: (root.root.run.follows?.upgrade?.number ?? 0) + 1,
      accepted,
      hasUndo: undo.length > 0 || undefined,
    },
  });
  const follows = await store(undo, []);
  const planArgs = { run: { ...root.root.run, follows }, journal: follows.journal, input: args[0] as Json, position };
  const { findings, failure, version } = await runPlan(context, run, planArgs);
  if (failure?.code === "invalid_workflow" && position !== undefined) return planUpgrade(context, run, standings, true);
  if (failure !== undefined) {
    const why = `the current code would fail it. ${RunError.from(failure).message}`;
    throw refusal(run.workflowId, "new_code_fails", why, { code: failure.code });
  }

  const gates = [...all.flatMap((standing) => standing.gates.map(({ pending }) => pending)), ...root.root.carried];
  const { entries, seen, inputs } = builder;
  const comparison = compare(findings, { entries, seen, inputs, gates, isOpen: true });
  const { risks, gone, changed, lacking } = comparison;
  // A plan ends where the run waits, and one of these may have been moved beyond that.
  for (const step of lacking) {
    const given = entries.get(step)?.stopped ? undefined : inputs.get(step);
    if (given !== undefined) builder.add("", lackingAspect(given), null, step);
  }
  const dropped = new Set(risks.flatMap(({ step, risk }) => (risk === "drops_compensation" ? step : [])));
  return {
    ...comparison,
    version,
    toCommit: async (accepted) => ({
      ...{ revision: root.revision, fromTop, gone, changed },
      follows: await store(
        dropped.size === 0 ? undo : await filterUndo(storage, undo, (path) => !dropped.has(path)),
        accepted,
      ),
      claims: all.slice(1).flatMap(({ claims }) => claims),
      gathered: joinGathered(all.flatMap(({ child }) => child?.gathered ?? [])),
    }),
  };
}
