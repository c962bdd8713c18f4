// The sandbox's `ZodConverters`. This module is compiled into a bundle, beside the project's zod.
export { toJSONSchema as v4 } from "zod/v4/core";
export { zodToJsonSchema as v3 } from "zod-to-json-schema";
