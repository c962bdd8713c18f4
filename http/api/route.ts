import type { Context } from "hono";
import { z } from "zod";
import { messageOf, RunError } from "../../contracts/errors.js";
import { listChoices } from "../../contracts/text.js";
import { fieldPath } from "../../contracts/values.js";
import type { Identity, Permission } from "../identity.js";
import type { Authenticated } from "../middleware/authenticate.js";
import type { HandlerContext } from "../options.js";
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

/** The `Content-Type` is not looked at, since `curl -d` sends a wrong one. */
export async function readBody({ req }: Context): Promise<unknown> {
  const bytes = await req.arrayBuffer();
  if (bytes.byteLength === 0 && Number(req.header("content-length")) > 0)
    throw new RunError("body_consumed", "the body has been read already. Mount the handler before any body parser.");
  try {
    return bytes.byteLength === 0 ? {} : JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(bytes));
  } catch (error) {
    throw new RunError("input_invalid", `the body is not JSON: ${messageOf(error)}`);
  }
}

/** A parameter that is given twice where one is wanted stays an array, and so fails its schema. */
function readQuery({ req }: Context, { shape }: z.ZodObject): unknown {
  const isList = (name: string): boolean =>
    shape[name] instanceof z.ZodOptional && shape[name].unwrap() instanceof z.ZodArray;
  const entries = Object.entries(req.queries());
  return Object.fromEntries(entries.map(([name, all]) => [name, isList(name) || all.length > 1 ? all : all[0]]));
}

/** Returns what the schema makes of a part of a request, or throws `input_invalid`. */
export function check<Schema extends z.ZodObject>(what: string, schema: Schema, given: unknown): z.output<Schema> {
  const { data, error } = schema.safeParse(given, {
    error: ({ code, input }) => (code === "invalid_type" && input === undefined ? "it is missing" : undefined),
  });
  if (error === undefined) return data;
  const problems = error.issues.map((issue) =>
    issue.code === "unrecognized_keys"
      ? `${what} may not have ${listChoices(issue.keys.map((key) => JSON.stringify(key)))}. ` +
        `Fields: ${listChoices(Object.keys(schema.shape))}`
      : `${fieldPath(what, issue.path)}: ${issue.message}`,
  );
  throw new RunError("input_invalid", listChoices(problems, 10, "; "));
}

/** Serves a request whose caller has the route's permission. A run that they may not see is a 404, whatever else is wrong. */
export async function serveRoute(handler: HandlerContext, route: Route, c: Context<Authenticated>): Promise<Response> {
  const { identity } = c.var;
  const id = c.req.param("id");
  const target = id === undefined ? undefined : await visibleRun(handler.context, identity, id);
  const input =
    route.method === "get"
      ? check("query", route.input, readQuery(c, route.input))
      : check("body", route.input, await readBody(c));
  return route.serve({ c, handler, identity, input, target: target as undefined });
}
