// A gate's terms may be selectors. Where one is not, nothing here makes its step wait: the steps of parallel branches
// take turns at each wait, so one more would change the order of the commands in a history.
import { type Deciders, shortfall } from "../../contracts/approvers.js";
import { RunError } from "../../contracts/errors.js";
import { duration, fieldProblems, listOf, name, required } from "../../contracts/rules.js";
import type { Selector } from "../../definition/step.js";
import type { RunContext } from "../context.js";
import { evaluate, wrongResult } from "../evaluate.js";

type Names = readonly string[] | Selector<readonly string[]>;

interface GivenDeciders {
  approvers?: Names;
  exclude?: Names;
  quorum?: number;
}

/** Returns the deciders, or `undefined` if some must be selected. */
export function fixedDeciders({ approvers, exclude, quorum }: GivenDeciders): Deciders | undefined {
  return typeof approvers === "function" || typeof exclude === "function" ? undefined : { approvers, exclude, quorum };
}

async function selectNames(ctx: RunContext, field: string, names?: Names): Promise<readonly string[] | undefined> {
  if (typeof names !== "function") return names;
  const given = await evaluate(ctx, field, (b) => names(b));
  if (!Array.isArray(given)) throw wrongResult(field, "an array of names", given);
  const [problem] = fieldProblems({ [field]: given }, { [field]: required(listOf(name)) });
  if (problem !== undefined) throw new RunError("step_failed", problem);
  return [...given];
}

/** Evaluates who may decide at `ctx.path`. A gate that a checkpoint found open keeps those that it opened with. */
export async function selectDeciders(ctx: RunContext, given: GivenDeciders): Promise<Deciders> {
  const carried = ctx.execution.gates.carriedAt(ctx.path);
  if (carried !== undefined) return fixedDeciders(carried) as Deciders;
  const approvers = await selectNames(ctx, "approvers", given.approvers);
  // A gate that lists nobody is open to all, which a look-up that found nobody cannot have meant.
  if (typeof given.approvers === "function" && approvers?.length === 0)
    throw new RunError("step_failed", '"approvers" must give at least one name or role, but gave none');
  const deciders = { approvers, exclude: await selectNames(ctx, "exclude", given.exclude), quorum: given.quorum };
  const problem = shortfall(deciders);
  if (problem !== undefined) throw new RunError("invalid_workflow", problem);
  return deciders;
}

/** Evaluates the timeout of the gate at `ctx.path`. One that a checkpoint found open keeps its deadline. */
export async function selectTimeout(ctx: RunContext, timeoutMs: Selector<number>): Promise<number> {
  const carried = ctx.execution.gates.carriedAt(ctx.path);
  if (carried?.deadline !== undefined) return Date.parse(carried.deadline) - Date.parse(carried.since);
  const given = await evaluate(ctx, "timeoutMs", (b) => timeoutMs(b));
  if (!duration.holds(given)) throw wrongResult("timeoutMs", duration.wanted, given);
  return given;
}
