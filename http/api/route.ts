import type { Context } from "hono";
import type { z } from "zod";
import type { Identity, Permission } from "../identity.js";
import type { Authenticated } from "../middleware/authenticate.js";
import type { HandlerContext } from "../options.js";
import { checkedBody, checkedQuery } from "../read-request.js";
import { type VisibleRun, visibleRun } from "../visible-run.js";

/** A request that has passed its route's permission and schemas. */
interface Call<Path, Input> {
  c: Context<Authenticated>;
  handler: HandlerContext;
  identity: Identity;
  /** The query of a GET, or the body of a POST. */
  input: Input;
  /** The run that the path names. The caller may see it. */
  target: Path extends `${string}:id${string}` ? VisibleRun : undefined;
}

interface Reply {
  description: string;
  schema?: z.ZodType;
  /** Default: JSON. */
  mediaType?: string;
}

/** One route of the API. The same value checks its requests, serves them, and describes it in the OpenAPI document. */
export interface Route<Path extends string = string, Input extends z.ZodObject = z.ZodObject> {
  operationId: string;
  method: "get" | "post";
  path: Path;
  summary: string;
  permission: Permission;
  input: Input;
  /** By status, beside the errors. */
  replies: Record<number, Reply>;
  serve(call: Call<Path, z.output<Input>>): Promise<Response> | Response;
}

export const route = <Path extends string, Input extends z.ZodObject>(given: Route<Path, Input>): Route =>
  given as unknown as Route;

/** Serves a request whose caller has the route's permission. A run that they may not see is a 404, whatever else is wrong. */
export async function serveRoute(handler: HandlerContext, route: Route, c: Context<Authenticated>): Promise<Response> {
  const { identity } = c.var;
  const id = c.req.param("id");
  const target = id === undefined ? undefined : await visibleRun(handler.context, identity, id);
  const input = route.method === "get" ? checkedQuery(c, route.input) : await checkedBody(c, route.input);
  return route.serve({ c, handler, identity, input, target: target as undefined });
}
