import type { Json, JsonObject } from "../../contracts/json.js";
import { formerlyShown } from "../../contracts/json-schema/former.js";
import { rewrite } from "../../contracts/json-schema/subschemas.js";
import type { ToolRoute } from "../../definition/tool-route.js";
import type { Offer } from "./tools/offers.js";
import type { Agent } from "./turn.js";

function toolIdentity({ id, target, description }: Offer, schema: Json): Json[] {
  return [id, ("tool" in target && target.tool.version) || null, description, schema];
}

/** These are left out where an entry has none, so that the keys of entries from before them still match. */
function traitsOf({ kind, endsTurn, toModelOutput }: Offer): string[] {
  return [kind !== "tool" && kind, endsTurn && "endsTurn", toModelOutput && "toModelOutput"].filter(
    (trait) => typeof trait === "string",
  );
}

/** A default such as `() => new Date()` is described by the value that it gives, which differs in every run. */
const withoutDefaults = (schema: JsonObject): JsonObject => rewrite(schema, ({ default: _, ...node }) => node);

/** Returns the part of an agent step's identity that its tools and its `outputSchema` make. */
export function schemaIdentity({
  toolbox,
  step,
  replySchema,
}: Pick<Agent, "toolbox" | "step" | "replySchema">): JsonObject {
  return {
    tools: toolbox.offers.map((offer) => [...toolIdentity(offer, withoutDefaults(offer.schema)), ...traitsOf(offer)]),
    ...(step.details && { details: true }),
    schema: replySchema === undefined ? step.outputSchema !== undefined : withoutDefaults(replySchema),
  };
}

/** Returns the same part as Perdure 0.1.0 made it, if it could have had such a step. */
export function formerSchemaIdentity({ step, toolbox: { offers } }: Pick<Agent, "step" | "toolbox">): JsonObject {
  if (offers.some((offer) => traitsOf(offer).length > 0)) return {};
  const tools = offers.map((offer) => {
    const input = formerlyShown((offer.target as ToolRoute).tool.inputSchema) ?? { type: "object" };
    const wrapped = { type: "object", properties: { input }, required: ["input"] };
    return toolIdentity(offer, input.type === "object" ? input : wrapped);
  });
  return { tools, schema: formerlyShown(step.outputSchema) ?? step.outputSchema !== undefined };
}
