import type { Answered, Ask } from "../../../contracts/agents/external-turn.js";
import { childPath } from "../../../contracts/paths.js";
import type { Schema } from "../../../contracts/schema.js";
import { askApproval } from "../../gates/ask-approval.js";
import { Value } from "../../value.js";
import type { Agent } from "../turn.js";

/** An agent can only be told yes or no. To take an edit would run the very call that the approver meant to change. */
const noEdit: Schema = {
  "~standard": {
    validate: () => ({
      issues: [{ message: "a permission request cannot be edited. Approve it as it is, or reject it" }],
    }),
  },
};

/** Each request of a step has a path of its own, so that a decision that is sent twice cannot answer the next one. */
const asksSoFar = new WeakMap<Agent["place"], number>();

export async function askPermission({ place, adapter }: Agent, { details, ...ask }: Ask): Promise<Answered> {
  const number = asksSoFar.get(place) ?? 0;
  asksSoFar.set(place, number + 1);
  const path = childPath(place.path, `permission[${number}]`);
  const { approved, who, role } = await askApproval(
    { ...place, path },
    {
      prompt: `"${adapter}" asks for permission: ${ask.title}`,
      reason: "permission",
      artifacts: new Value(details),
      valueSchema: noEdit,
    },
  );
  const by = who ?? role;
  place.execution.log("info", `${approved ? "approved" : "rejected"}${by ? ` by ${by}` : ""}: ${ask.title}`, path);
  return { ...ask, approved };
}
