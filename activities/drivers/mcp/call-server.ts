import type { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPError } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { type CallToolResult, ErrorCode, McpError } from "@modelcontextprotocol/sdk/types.js";
import type { ListedTool } from "../../../contracts/agents/listed-tools.js";
import { messageOf, RunError } from "../../../contracts/errors.js";
import { isRecord, wellFormed } from "../../../contracts/json.js";
import { describeValue, listChoices } from "../../../contracts/text.js";
import type { ToolCall } from "../../../definition/tool.js";
import { FaultError } from "../../handler.js";
import { networkFault, statusFault } from "../http/faults.js";
import { DriverSettings } from "../settings.js";
import { connectionFor, type McpConnection } from "./connections.js";
import type { McpCall, McpDriverOptions, McpReply } from "./driver.js";
import { describeListed, isCallable, toolsOf } from "./list-tools.js";
import { filesIn } from "./reply-files.js";

/** This turns off the SDK's timeout of a minute, so that only the step's own timeout ends a call. */
const NO_TIMEOUT_MS = 2 ** 31 - 1;

interface Attempt {
  /** Names the server in errors. */
  server: string;
  connection: McpConnection;
  settings: DriverSettings;
  /** The call has gone out, so the server may have acted on it. */
  sent: boolean;
}

function faultOf(error: unknown, { server, connection, settings, sent }: Attempt): FaultError {
  const excerpt = settings.excerpt(messageOf(error));
  if (error instanceof McpError && ![ErrorCode.ConnectionClosed, ErrorCode.RequestTimeout].includes(error.code)) {
    const code = error.code === ErrorCode.InvalidParams ? "input_invalid" : "tool_failed";
    const retryable = error.code === ErrorCode.InternalError ? "if-safe" : "no";
    return new FaultError({ code, message: `${server} refused${excerpt}`, retryable });
  }
  // With 404 a server says that it has forgotten the session, as after a restart. Many say 400 instead.
  const status = error instanceof StreamableHTTPError ? (error.code ?? 0) : 0;
  const forgotten = sent && (status === 404 || (status === 400 && /session/i.test(excerpt)));
  if (status >= 300 && !forgotten) return statusFault(status, `${server} answered ${status}${excerpt}`);
  connection.retire();
  if (sent && error instanceof TypeError) return networkFault(server, error);
  return new FaultError({
    code: "unreachable",
    message: `${server} ${sent ? "was lost" : "cannot be reached"}${excerpt}${settings.excerpt(connection.stderr, "end")}`,
    retryable: sent && !forgotten ? "if-safe" : "yes",
  });
}

/** Throws an error that lists the server's tools if it lacks this one. Servers' own errors vary, and list none. */
async function checkOffered(client: Client, server: string, name: string, signal: AbortSignal): Promise<void> {
  const names = (await toolsOf(client, signal).catch(() => undefined))?.map((tool) => tool.name);
  if (names !== undefined && !names.includes(name))
    throw new RunError("no_route", `${server} has no tool "${name}". It has: ${listChoices(names)}.`);
}

type Server = Pick<McpDriverOptions, "id" | "server">;

const nameOf = ({ id }: Server): string => `the MCP server of the driver "${id}"`;

export function listServer(options: Server, signal: AbortSignal): Promise<ListedTool[]> {
  const settings = new DriverSettings(options.id);
  return settings.guard(() => {
    const connection = connectionFor(options, settings);
    const attempt: Attempt = { server: nameOf(options), connection, settings, sent: false };
    return connection.use(async () => {
      try {
        await connection.ready;
        attempt.sent = true;
        const tools = await toolsOf(connection.client, signal, NO_TIMEOUT_MS);
        return settings.redactor.maskJson(tools.filter(isCallable).map(describeListed));
      } catch (error) {
        signal.throwIfAborted();
        throw faultOf(error, attempt);
      }
    });
  });
}

export function callServer(
  options: Server,
  call: Omit<McpCall, "tool"> & { name: string },
  toolCall: ToolCall,
): Promise<unknown> {
  const { input, signal, idempotencyKey } = toolCall;
  const settings = new DriverSettings(options.id);
  const server = nameOf(options);
  const { name, output = (reply) => reply.structuredContent ?? reply.text } = call;

  return settings.guard(async () => {
    const args = call.arguments === undefined ? (input ?? {}) : call.arguments(input);
    if (!isRecord(args)) {
      throw new RunError("input_invalid", `the arguments of "${name}" must be an object, not ${describeValue(args)}`);
    }
    const connection = connectionFor(options, settings);
    const { client } = connection;
    const attempt: Attempt = { server, connection, settings, sent: false };

    const reply = await connection.use(async (): Promise<McpReply> => {
      let result: CallToolResult;
      try {
        await connection.ready;
        attempt.sent = true;
        const request = wellFormed({ name, arguments: args, _meta: { "perdure/idempotencyKey": idempotencyKey } });
        result = (await client.callTool(request, undefined, { signal, timeout: NO_TIMEOUT_MS })) as CallToolResult;
      } catch (error) {
        signal.throwIfAborted();
        const fault = faultOf(error, attempt);
        if (attempt.sent && fault.fault.retryable === "no") await checkOffered(client, server, name, signal);
        throw fault;
      }
      const { content, structuredContent, isError } = settings.redactor.maskJson(result);
      const text = content.flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n");
      if (!isError) return { text, structuredContent, content, files: filesIn(content, settings.redactor) };
      await checkOffered(client, server, name, signal);
      throw new RunError("tool_failed", `the MCP tool "${name}" failed${settings.excerpt(text)}`);
    });
    for (const file of call.attach?.(reply) ?? reply.files) toolCall.attach?.(file);
    return output(reply);
  });
}
