import { RunError } from "../../contracts/errors.js";
import type { GraphTask } from "../../contracts/graphs/graph.js";
import type { AgentStep } from "../../definition/kinds/agent.js";
import type { FanOutStep } from "../../definition/kinds/fan-out.js";
import type { GraphStep } from "../../definition/kinds/graph.js";
import type { Step } from "../../definition/kinds/index.js";
import type { Selector } from "../../definition/step.js";
import { selectTools } from "../agents/tools/select-tools.js";
import { read } from "../calls/stored-values.js";
import type { RunContext } from "../context.js";
import { evaluate } from "../evaluate.js";
import { produceStep } from "../fan-out/produce-step.js";
import { taskStep } from "../graphs/task-step.js";
import { hopsOf } from "./pack.js";

/**
 * Returns the step, list or workflow at `ctx.address`. It calls each `body` and `tools` on the way again, with the same bindings.
 */
export async function followAddress<T>(ctx: RunContext): Promise<T> {
  let found: unknown = ctx.execution.definition;
  for (const hop of hopsOf(ctx.address)) {
    if (found === undefined || found === null) break;
    if (typeof hop === "string" && Array.isArray(found)) found = found.find(({ id }) => id === hop);
    else if (typeof hop !== "object") found = (found as Record<string, unknown>)[hop];
    else if ("task" in hop) found = taskStep(found as GraphStep, (await read(ctx, hop.task)) as GraphTask);
    else if ((found as Step).kind === "agent") found = await selectTools(found as AgentStep, ctx, hop);
    else found = await produceStep(found as FanOutStep, ctx, hop);
    if (hop === "~steps" && typeof found === "function") found = await evaluate(ctx, "steps", found as Selector);
  }
  if (found !== undefined && found !== null) return found as T;
  throw new RunError(
    "invalid_workflow",
    "the step cannot be found again. A body, a stage or a selector of tools must be a pure function of its arguments.",
  );
}
