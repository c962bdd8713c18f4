import { RunError } from "../contracts/errors.js";
import { defined, isRecord } from "../contracts/json.js";
import { type Tags, tagProblems } from "../contracts/tags.js";
import { describeValue } from "../contracts/text.js";
import type { Selector } from "../definition/step.js";
import type { RunContext } from "./context.js";
import { evaluate } from "./evaluate.js";
import type { RootExecution } from "./execution/root-execution.js";

/** Gives a root the tags that its workflow's `tags` selects, once in the run. `ctx.scope` has its input. */
export async function selectTags(ctx: RunContext, root: RootExecution, selector: Selector): Promise<void> {
  if (root.selectedTags !== undefined) return;
  const selected = await evaluate(ctx, "tags", selector);
  const problems = isRecord(selected)
    ? tagProblems({ ...selected, ...root.run.options.tags })
    : [`it must give an object of strings, not ${describeValue(selected)}`];
  if (problems.length > 0) throw new RunError("input_invalid", `"tags": ${problems.join("; ")}`);
  root.selectedTags = defined(selected as Tags);
  root.notify("statusChanged");
}
