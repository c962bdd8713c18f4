// An agent step's `tools` name tools, workflows and MCP servers, in a list or through a selector. As the step starts they
// become one list of offers, each with the name and the schema that the model sees. `tools/answer-calls.ts` makes the calls.
import type { ModelRequest } from "../../contracts/agents/model-call.js";
import { RunError } from "../../contracts/errors.js";
import { checkSelectedTools, invalidWorkflow } from "../../definition/check-workflow.js";
import type { AgentStep } from "../../definition/kinds/agent.js";
import { isWorkflowEntry, type ToolEntry } from "../../definition/tool-entry.js";
import { modelNames, offerProblem } from "../../definition/tool-names.js";
import { store } from "../calls/stored-values.js";
import type { Hop, StepContext } from "../context.js";
import { Value } from "../value.js";
import { DelegatedUndo } from "./tools/delegated-undo.js";
import type { AnsweredCall } from "./tools/details.js";
import { type Offer, offersOf } from "./tools/offers.js";
import { selectTools } from "./tools/select-tools.js";

/** What a step's model may call, and what has come of its calls. */
export interface Toolbox {
  offers: Offer[];
  /** How each of the step's requests describes the offers. */
  described: Pick<ModelRequest, "tools" | "storedTools">;
  /** The way from the step to its list of entries, by which a child finds the workflow that it is to run. */
  hop: Hop;
  /** Present if some offer is a workflow. */
  undo?: DelegatedUndo;
  /** Present if the step has `details`. Each call is at its number. */
  answered?: AnsweredCall[];
}

async function entriesOf(ctx: StepContext, step: AgentStep): Promise<{ entries: readonly ToolEntry[]; hop: Hop }> {
  if (typeof step.tools !== "function") return { entries: step.tools ?? [], hop: "tools" };
  const { host, run, checked } = ctx.execution;
  const hop = {
    scope: ctx.scope.snapshot(),
    stage: 0,
    clock: { now: host.now(), seed: `${run.keySeed}\n${ctx.path}` },
  };
  const entries = await selectTools(step, ctx, hop);
  const problems = checkSelectedTools(step, entries, ctx.path, checked);
  if (problems.length > 0) throw invalidWorkflow(problems);
  return { entries, hop };
}

/** A server's descriptions run to many kilobytes, which every request would put in history again. */
async function describe(ctx: StepContext, offers: Offer[]): Promise<Toolbox["described"]> {
  const tools = offers.map(({ name, description, schema }) => ({ name, description, schema }));
  if (!offers.some(({ kind }) => kind === "mcp")) return { tools };
  return { tools: [], storedTools: (await store(ctx, Value.of(tools))).wire };
}

/** Describes a step's tools, once, before anything is spent. */
export async function toolboxOf(ctx: StepContext, step: AgentStep): Promise<Toolbox> {
  const { entries, hop } = await entriesOf(ctx, step);
  const selected = hop !== "tools";
  const problem = offerProblem(entries, selected);
  if (problem !== undefined) throw new RunError("invalid_workflow", problem);

  const unnamed = await offersOf(ctx, entries);
  const names = modelNames(unnamed, selected);
  if (names.problem !== undefined) throw new RunError("invalid_workflow", names.problem);
  const offers = unnamed.map((offer, index) => ({ ...offer, name: names.value[index] as string }));
  return {
    offers,
    described: await describe(ctx, offers),
    hop,
    undo: entries.some(isWorkflowEntry) ? new DelegatedUndo(ctx, selected) : undefined,
    answered: step.details ? [] : undefined,
  };
}
