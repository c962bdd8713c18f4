import type { PermissionAnswer, PermissionRequest } from "../../../contracts/agents/external-turn.js";
import { childPath } from "../../../contracts/paths.js";
import type { Schema } from "../../../contracts/schema.js";
import type { StepContext } from "../../context.js";
import { askApproval } from "../../gates/ask-approval.js";
import { Value } from "../../value.js";
import type { Agent } from "../turn.js";

/** Refuses every edit. An agent can only be told yes or no, so an edited approval would run the call unchanged. */
const noEdit: Schema = {
  "~standard": {
    validate: () => ({
      issues: [{ message: "a permission request cannot be edited. Approve it as it is, or reject it" }],
    }),
  },
};

/**
 * Counts each step's requests. Each gets a path of its own, so a decision that is sent twice cannot answer the next.
 */
const asksSoFar = new WeakMap<StepContext, number>();

export async function askPermission(
  { ctx, adapter }: Agent,
  { details, ...ask }: PermissionRequest,
): Promise<PermissionAnswer> {
  const number = asksSoFar.get(ctx) ?? 0;
  asksSoFar.set(ctx, number + 1);
  const path = childPath(ctx.path, `permission[${number}]`);
  const { approved, who, role } = await askApproval(
    { ...ctx, path },
    {
      prompt: `"${adapter}" asks for permission: ${ask.title}`,
      reason: "permission",
      artifacts: new Value(details),
      valueSchema: noEdit,
    },
  );
  const by = who ?? role;
  ctx.execution.log("info", `${approved ? "approved" : "rejected"}${by ? ` by ${by}` : ""}: ${ask.title}`, path);
  return { ...ask, approved };
}
