import { createRequire } from "node:module";
import type { ZodConverters } from "../contracts/json-schema/describe.js";

const require = createRequire(import.meta.url);

/** Node's converters. Each is loaded when it is first used, which in most projects is never. */
export const zodConverters: ZodConverters = {
  v3: (schema, options) => require("zod-to-json-schema").zodToJsonSchema(schema, options),
  v4: (schema, options) => require("zod/v4/core").toJSONSchema(schema, options),
};
