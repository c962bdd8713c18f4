import { digestJson } from "../../contracts/digest-json.js";
import { SUBMITTED_GRAPH } from "../../contracts/graphs/submission.js";
import { defined } from "../../contracts/json.js";
import type { ChildUndo } from "../../contracts/undo.js";
import type { Standing, StandingClaim } from "../../contracts/upgrade.js";
import { beganAt } from "../admission.js";
import { packUndoWhole } from "../compensation.js";
import { ChildExecution } from "../execution/child-execution.js";
import type { Execution } from "../execution/execution.js";
import { RootExecution } from "../execution/root-execution.js";
import { questionOf } from "./take-over-gate.js";

/** A root's place under `concurrency` is left out, since a checkpoint holds that. */
export function claimsOf(execution: Execution): StandingClaim[] {
  const place = execution instanceof RootExecution ? execution.admission?.place?.ticket : undefined;
  return execution.permits.standing().filter(({ claim }) => claim.ticket !== place);
}

function undoOf({ underWay, host, rootId, run, workflowId }: Execution): ChildUndo | undefined {
  if (underWay.undo.size === 0) return undefined;
  const name = `${host.runId.slice(rootId.length + 1)}~upgrade${(run.follows?.upgrade?.number ?? 0) + 1}`;
  return { name, type: workflowId, path: "", entries: packUndoWhole([...underWay.undo]) };
}

function beganOf(execution: Execution): Standing["began"] {
  const at = beganAt(execution);
  if (!(execution instanceof ChildExecution)) return (execution as RootExecution).queued ? undefined : { path: "", at };
  const { work, site } = execution.args;
  return work.type === "workflow" ? { path: site.sites[0]?.path as string, at } : undefined;
}

function asRoot({ run, router, metadata }: RootExecution): Standing["root"] {
  const isGraph = run.workflow === SUBMITTED_GRAPH || metadata.settlement !== undefined;
  const obstacle = isGraph ? "it is a task graph, whose tasks were fixed when it was submitted" : undefined;
  return { run, carried: router.carried(), obstacle };
}

/** Returns what an upgrade must know of a workflow. It is a query's answer, so it changes nothing. */
export function standingOf(execution: Execution): Standing {
  const { underWay, run, cancellation, lifecycle } = execution;
  const isUnwinding = underWay.unwinding > 0 || cancellation.cancelled || lifecycle.ending !== undefined;
  return defined({
    generation: `${run.keySeed} ${run.follows?.upgrade?.number ?? 0}`,
    revision: execution.revision,
    held: execution.pause.held,
    busy: execution.atRest ? undefined : (underWay.calls.values().next().value ?? ""),
    unwinding: isUnwinding || undefined,
    children: execution.children.ids(),
    gates: execution.gates.all().map(({ pending, spec, tally }) => ({ pending, question: questionOf(spec), tally })),
    sleeps: Array.from(underWay.sleeps, ([path, span]) => ({ path, ...span })),
    turns: Array.from(underWay.turns, ([path, { inputs, external }]) => ({
      path,
      identity: digestJson(inputs()),
      external: external || undefined,
    })),
    spent: Array.from(underWay.spent, ([path, spend]) => ({ path, spend: spend() })),
    began: beganOf(execution),
    claims: claimsOf(execution),
    undo: undoOf(execution),
    undone: execution.follower?.undone ?? [],
    child: execution instanceof ChildExecution ? { gathered: execution.totals.gathered() } : undefined,
    root: execution instanceof RootExecution ? asRoot(execution) : undefined,
  });
}
