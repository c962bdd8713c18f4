import type { StoredFile } from "../../../contracts/agents/adapters.js";
import { toolInputs } from "../../../contracts/journal.js";
import type { Json } from "../../../contracts/json.js";
import type { ChildUndo } from "../../../contracts/undo.js";
import { policyOf } from "../../../definition/approval.js";
import { mutates } from "../../../definition/tool.js";
import type { Workflow } from "../../../definition/workflow.js";
import { approveCall } from "../../calls/approve-call.js";
import { callTool, needsNote, type ToolCallSpec } from "../../calls/call-tool.js";
import { reuseOrRun } from "../../calls/reuse-or-run.js";
import type { StepContext } from "../../context.js";
import { followIfStopped, followOrRun } from "../../follow/follow-or-run.js";
import { callWorkflow, scopeOfCall } from "../../steps/subworkflow.js";
import { Value } from "../../value.js";
import type { Agent } from "../turn.js";
import type { Offer } from "./offers.js";
import { SHARE } from "./recursion.js";

/** One call of an offer. */
export interface OfferCall {
  offer: Offer;
  input: Value;
  /** Receives the files that the call attaches. */
  files: StoredFile[];
  /** How many workflows a sub-agent of this call may have under way. */
  share: number;
  /** Called once the call is approved, and may from then on take effect. */
  onBegin(): void;
}

async function delegate({ toolbox }: Agent, ctx: StepContext, workflow: Workflow, call: OfferCall): Promise<Value> {
  const { id, entry, mutates, approval } = call.offer;
  const policy = policyOf(approval, mutates);
  const callee = { id, kind: "workflow", mutates, inputSchema: workflow.inputSchema } as const;
  const input = policy === undefined ? call.input : await approveCall(ctx, { callee, input: call.input, policy });
  call.onBegin();
  const scope = scopeOfCall(ctx, input);
  scope.set(SHARE, Value.of(call.share));
  const undo: ChildUndo[] = [];
  try {
    // With no frame, the child is never asked to make way: a turn cannot go on from a checkpoint.
    return await callWorkflow(
      { ...ctx, undo, frame: undefined },
      { id, hops: [toolbox.hop, entry, "workflow"], scope },
    );
  } finally {
    toolbox.undo?.add(undo);
  }
}

/** Makes a call that a retry would make again with its whole turn, but that an upgrade in the middle of the turn must not. */
export function callForTurn(ctx: StepContext, spec: ToolCallSpec): Promise<Value> {
  const inputs = (): Json => toolInputs(spec.tool.id, spec.input.encoded.wire, spec.context?.encoded.wire);
  return followOrRun(ctx, { kind: "tool", inputs, mutates: mutates(spec.tool) }, (keySeed) => {
    const calling = callTool(ctx, { ...spec, keySeed });
    const note = ({ encoded }: Value): void =>
      ctx.execution.journal.noteForFollowers(ctx, { step: ctx.path, inputs: inputs(), output: encoded });
    if (needsNote(spec)) calling.then(note, () => {});
    return calling;
  });
}

/** Makes a call as a tool step or a subworkflow step would. `ctx` is the call's own. */
export function callOffer(agent: Agent, ctx: StepContext, call: OfferCall): Promise<Value> {
  const { offer, input, files, onBegin } = call;
  const { target, approval } = offer;
  if ("workflow" in target)
    return followIfStopped(ctx, "subworkflow", () => delegate(agent, ctx, target.workflow, call));
  const { context, step, resumed } = agent;
  const spec: ToolCallSpec = { ...target, approval, input, context, files, onBegin };
  if (step.thread === undefined) return callForTurn(ctx, spec);
  // A retry goes on with a thread's turn, so its calls go through the journal, as those of tool steps do.
  return reuseOrRun(
    ctx,
    { kind: "tool" },
    () => toolInputs(offer.id, input.encoded.wire, context?.encoded.wire),
    (keySeed) => callTool(ctx, { ...spec, keySeed }),
    { reuses: resumed === true, mutates: offer.mutates, shouldJournal: () => needsNote(spec) },
  );
}
