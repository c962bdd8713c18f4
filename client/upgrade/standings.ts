import { WorkflowNotFoundError } from "@temporalio/client";
import { RunError } from "../../contracts/errors.js";
import { type Standing, upgradeWire } from "../../contracts/upgrade.js";
import { UNANSWERED } from "../answer.js";
import { askIfKnown } from "../ask-if-known.js";
import { askWorker } from "../ask-worker.js";
import type { ClientContext } from "../context.js";
import { type DescribedRun, describeRun } from "../describe-run.js";
import { inGroups } from "../in-groups.js";
import { refusal } from "./refusal.js";

export type RootStanding = Standing & Required<Pick<Standing, "root">>;

/** How each open workflow of a run stands. */
export interface Standings {
  root: RootStanding;
  /** The root's first, and each child's after its parent's. */
  all: Standing[];
  /** No child was starting or closing as they were asked. */
  complete: boolean;
}

const TOO_OLD =
  "it was started by Perdure 0.1.0, or by another release from before upgrades, and so cannot hand over. " +
  "It finishes on its own code. To move its work, cancel it and use `perdure retry`.";

export async function rootStanding(context: ClientContext, run: DescribedRun): Promise<RootStanding> {
  const reply = await askIfKnown<RootStanding>(context, run, upgradeWire.standing);
  if (reply.unanswered !== undefined) throw refusal(run.workflowId, "no_worker", UNANSWERED[reply.unanswered]);
  if (reply.value === undefined) throw refusal(run.workflowId, "old_release", TOO_OLD);
  return reply.value;
}

async function childStanding(context: ClientContext, id: string): Promise<Standing | undefined> {
  try {
    const reply = await askWorker<Standing>(context, await describeRun(context, id), { name: upgradeWire.standing });
    return reply.unanswered === undefined ? reply.value : undefined;
  } catch (error) {
    if (error instanceof WorkflowNotFoundError || (RunError.is(error) && error.code === "unknown_run"))
      return undefined;
    throw error;
  }
}

export async function standingsOf(context: ClientContext, run: DescribedRun): Promise<Standings> {
  const root = await rootStanding(context, run);
  const all: Standing[] = [root];
  let complete = true;
  for (let ids = root.children; ids.length > 0; ) {
    const answers = await inGroups(ids, (id) => childStanding(context, id));
    const found = answers.filter((each): each is Standing => each?.generation === root.generation);
    complete &&= found.length === ids.length;
    all.push(...found);
    ids = found.flatMap(({ children }) => children);
  }
  return { root, all, complete };
}

/** Nothing can change in the run until its hold ends. */
export const isStill = ({ all, complete }: Standings): boolean =>
  complete && all.every(({ held, busy, unwinding }) => held && busy === undefined && !unwinding);

export const haveMoved = (before: Standings, after: Standings): boolean =>
  String(before.all.map(({ revision }) => revision)) !== String(after.all.map(({ revision }) => revision));
