import type { RequestedCall } from "../../../contracts/agents/model-call.js";
import { defined } from "../../../contracts/json.js";
import { read } from "../../calls/stored-values.js";
import type { Value } from "../../value.js";
import type { Agent } from "../turn.js";

export interface AnsweredCall {
  call: RequestedCall;
  /** The id of the tool or the workflow, or the name that the model made up. */
  tool: string;
  input: unknown;
  output?: Value;
  error?: { code: string; message: string };
}

/** Returns what `details: true` adds to the step's output. */
export async function detailsOf({ ctx, toolbox: { answered } }: Agent): Promise<object> {
  if (answered === undefined) return {};
  const toolCalls: object[] = [];
  // A turn that a retry has resumed lacks the calls of its earlier rounds.
  for (const { call, output, ...rest } of answered.filter(Boolean)) {
    toolCalls.push(defined({ id: call.id, ...rest, output: output && (await read(ctx, output)) }));
  }
  const { usage, cost_usd, stop_reason } = ctx.record.fields;
  return defined({ toolCalls, usage, cost_usd, stop_reason });
}
