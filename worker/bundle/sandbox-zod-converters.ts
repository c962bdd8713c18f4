// The sandbox's `ZodConverters`. This module is compiled into a bundle, beside the project's zod.
import { globalRegistry, toJSONSchema } from "zod/v4/core";
import type { ZodConverters } from "../../contracts/json-schema/describe.js";
import { runRegistry } from "../../internals/zod-globals.js";

export { zodToJsonSchema as v3 } from "zod-to-json-schema";

/** The descriptions of a package's schemas are in the run's registry, and the others in that of the shared zod. */
const metadata = { get: (schema: never): unknown => runRegistry()?.get(schema) ?? globalRegistry.get(schema) };

export const v4: ZodConverters["v4"] = (schema, options) => toJSONSchema(schema, { metadata, ...options } as never);
