import type { Json, JsonObject } from "../../contracts/json.js";
import { formerlyShown } from "../../contracts/json-schema/former.js";
import { rewrite } from "../../contracts/json-schema/subschemas.js";
import type { Tool } from "../../definition/tool.js";
import { routeOf } from "../../definition/tool-route.js";
import type { Agent } from "./turn.js";

const toolIdentity = ({ id, version, description }: Tool, schema: Json): Json => [
  id,
  version ?? null,
  description,
  schema,
];

/** A default such as `() => new Date()` is described by the value that it gives, which differs in every run. */
const withoutDefaults = (schema: JsonObject): JsonObject => rewrite(schema, ({ default: _, ...node }) => node);

/** Returns the part of an agent step's identity that its tools and its `outputSchema` make. */
export function schemaIdentity({
  toolbox,
  step,
  replySchema,
}: Pick<Agent, "toolbox" | "step" | "replySchema">): JsonObject {
  return {
    tools: toolbox.offers.map(({ route, schema }) => toolIdentity(route.tool, withoutDefaults(schema))),
    schema: replySchema === undefined ? step.outputSchema !== undefined : withoutDefaults(replySchema),
  };
}

/** Returns the same part as Perdure 0.1.0 made it. */
export function formerSchemaIdentity({ step }: Pick<Agent, "step">): JsonObject {
  const tools = (step.tools ?? []).map(routeOf).map(({ tool }) => {
    const input = formerlyShown(tool.inputSchema) ?? { type: "object" };
    const wrapped = { type: "object", properties: { input }, required: ["input"] };
    return toolIdentity(tool, input.type === "object" ? input : wrapped);
  });
  return { tools, schema: formerlyShown(step.outputSchema) ?? step.outputSchema !== undefined };
}
