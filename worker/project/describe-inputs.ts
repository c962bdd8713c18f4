import { zodConverters } from "../../activities/zod-converters.js";
import type { JsonObject } from "../../contracts/json.js";
import { jsonSchemaOf } from "../../contracts/json-schema/describe.js";
import type { Project } from "./load-project.js";

/** JSON Schemas, by the id of their workflow. */
export type InputSchemas = Record<string, JsonObject>;

/** Describes the input of each workflow whose schema can be described, for a model that may start it. */
export function describeInputs({ workflows }: Project): InputSchemas {
  const entries = workflows.flatMap(({ workflow: { id, inputSchema } }) => {
    const described = jsonSchemaOf(inputSchema, zodConverters);
    return described === undefined ? [] : [[id, described] as const];
  });
  return Object.fromEntries(entries);
}
