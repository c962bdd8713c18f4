import { type ListedTool, type ListingRequest, listTools } from "../contracts/agents/listed-tools.js";
import { RunError } from "../contracts/errors.js";
import { listChoices } from "../contracts/text.js";
import { withDeadline } from "./deadline.js";
import { type AttemptContext, type Handler, handle } from "./handler.js";
import type { DriverSet } from "./tools.js";

async function listOffered(
  { drivers }: DriverSet,
  { driver: id, only, timeoutMs }: ListingRequest,
  { driver = drivers.get(id), signal: outer, watch }: AttemptContext,
): Promise<ListedTool[]> {
  const server = driver?.["~server"];
  if (server === undefined) {
    const servers = [...drivers.values()].flatMap((each) => (each["~server"] ? each.id : []));
    const remedy = "Call mcpDriver at the top level of a module that the worker loads";
    throw new RunError("no_route", `this worker has no mcpDriver "${id}". ${remedy}. It has: ${listChoices(servers)}.`);
  }
  const tools = await withDeadline(
    { what: `the listing of the tools of the MCP driver "${id}"`, timeoutMs, outer, watch },
    server.list,
  );
  if (only === undefined) return tools;
  const names = tools.map(({ name }) => name);
  const unknown = only.find((name) => !names.includes(name));
  if (unknown === undefined) return tools.filter(({ name }) => only.includes(name));
  const choices = listChoices(names, 100);
  throw new RunError(
    "no_route",
    `"only" names "${unknown}", which the MCP server of the driver "${id}" lacks. It has: ${choices}.`,
  );
}

export const listToolsHandler = (drivers: DriverSet): Handler =>
  handle(listTools, (request, context) => listOffered(drivers, request, context));
