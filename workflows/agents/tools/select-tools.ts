import type { AgentStep } from "../../../definition/kinds/agent.js";
import type { Selector } from "../../../definition/step.js";
import type { ToolEntry } from "../../../definition/tool-entry.js";
import type { BodyCall, RunContext } from "../../context.js";
import { evaluate, wrongResult } from "../../evaluate.js";
import { type FixedClock, withFixedClock } from "../../fixed-clock.js";

/**
 * Calls a step's `tools` selector. Like a map's `body`, it gives closures, so a child calls it again, with the same
 * bindings and the same clock. What it gives has not been checked.
 */
export async function selectTools(step: AgentStep, ctx: RunContext, call: BodyCall): Promise<readonly ToolEntry[]> {
  const select = step.tools as Selector<readonly ToolEntry[]>;
  const here = { ...ctx, scope: call.scope, address: { parent: ctx.address, hops: [call] } };
  const entries = await evaluate(here, "tools", (b) => withFixedClock(call.clock as FixedClock, () => select(b)));
  if (!Array.isArray(entries)) throw wrongResult("tools", "an array", entries);
  return entries;
}
