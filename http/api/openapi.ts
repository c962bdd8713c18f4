import { z } from "zod";
import type { HandlerContext } from "../options.js";
import { failure } from "./replies.js";
import type { Route } from "./route.js";

type JsonSchema = z.core.JSONSchema.BaseSchema;

function jsonSchemaOf(schema: z.ZodType): JsonSchema {
  const { $schema: _, ...rest } = z.toJSONSchema(schema, { io: "input" });
  return rest;
}

const json = (schema: JsonSchema): object => ({ "application/json": { schema } });

const ID = { name: "id", in: "path", required: true, description: "A run's id", schema: { type: "string" } };

const errorReply = (description: string): object => ({
  description,
  content: json({ $ref: "#/components/schemas/Error" }),
});

function operationOf({ operationId, method, path, summary, permission, input, replies }: Route): object {
  const schema = jsonSchemaOf(input);
  const { properties = {}, required = [] } = schema;
  const query = Object.entries(method === "get" ? properties : {}).map(([name, schema]) => ({
    name,
    in: "query",
    required: required.includes(name),
    schema,
  }));
  const responses = Object.entries(replies).map(([status, { description, schema, mediaType }]) => {
    const content = schema ? json(jsonSchemaOf(schema)) : mediaType && { [mediaType]: { schema: { type: "string" } } };
    return [status, { description, content }];
  });
  return {
    operationId,
    summary,
    description: `It needs the permission \`${permission}\`.`,
    parameters: path.includes(":id") ? [ID, ...query] : query,
    requestBody: method === "post" ? { required: required.length > 0, content: json(schema) } : undefined,
    responses: {
      ...Object.fromEntries(responses),
      401: errorReply("The request has no identity"),
      403: errorReply("The identity lacks the permission"),
      ...(path.includes(":id") && { 404: errorReply("There is no such run, or the caller may not see it") }),
      default: errorReply("Any other error"),
    },
  };
}

/** Describes routes in OpenAPI 3.1, whose schemas are JSON Schema as zod writes it. */
export function openApiDocument({ basePath }: HandlerContext, routes: Route[]): object {
  const paths: Record<string, object> = {};
  for (const route of routes) {
    const path = `/api${route.path.replace(":id", "{id}")}`;
    paths[path] = { ...paths[path], [route.method]: operationOf(route) };
  }
  return {
    openapi: "3.1.0",
    info: { title: "Perdure", version: "1" },
    servers: [{ url: basePath || "/" }],
    security: [{ bearer: [] }],
    paths,
    components: {
      schemas: { Error: jsonSchemaOf(failure) },
      securitySchemes: {
        bearer: { type: "http", scheme: "bearer", description: "Or whatever else the handler's `authenticate` reads" },
      },
    },
  };
}
