import { callable, listOf, name, object, required } from "../../../contracts/rules.js";
import type { Driver } from "../../../definition/driver.js";
import type { Tool, ToolFile } from "../../../definition/tool.js";
import {
  type DriverOptions,
  describeDriver,
  type FromInput,
  type Setting,
  setting,
  type ToOutput,
} from "../describe-driver.js";

/** A program that speaks MCP on its standard streams, or the URL of a server that speaks Streamable HTTP. */
export type McpServer =
  | { command: Setting; args?: readonly Setting[]; cwd?: Setting; env?: Record<string, Setting> }
  | { url: Setting; headers?: Record<string, Setting> };

export interface McpReply {
  /** The text blocks, joined by line breaks. */
  text: string;
  structuredContent?: Record<string, unknown>;
  content: { type: string; [field: string]: unknown }[];
  /** The other blocks: images, audio, embedded resources and links. */
  files: ToolFile[];
}

export interface McpCall<T extends Tool = Tool> {
  tool: T;
  /** The server's name for the tool. Default: the tool's id. */
  name?: string;
  /** Default: the input. */
  arguments?: FromInput<T, Record<string, unknown>>;
  /** Default: `structuredContent` if there is any, and otherwise the text. */
  output?: ToOutput<T, McpReply>;
  /** What a model that made the call is given beside the output. Default: all the `files`. */
  attach?(reply: McpReply): ToolFile[];
}

export interface McpDriverOptions<Tools extends readonly Tool[] = readonly Tool[]> extends DriverOptions {
  server: McpServer;
  /** May be left out if only agents use the driver, as `{ mcp: driver }`. */
  calls?: { readonly [K in keyof Tools]: McpCall<Tools[K]> };
}

const overStdio = object({ command: required(setting), args: listOf(setting), cwd: setting, env: setting });
const overHttp = object({ url: required(setting), headers: setting });

/** A server writes its content for models. Its structured form repeats that, with any image in base64. */
const forModel = ({ content, text, structuredContent }: McpReply): unknown =>
  content.length > 0 ? text : (structuredContent ?? "");

const client = (): Promise<typeof import("./call-server.js")> => import("./call-server.js");

/** Defines a driver whose calls go to the tools of one MCP server. */
export function mcpDriver<Tools extends readonly Tool[]>(given: McpDriverOptions<Tools>): Driver {
  const options = { ...given, calls: (given?.calls ?? []) as readonly McpCall[] };
  return describeDriver(options, {
    factory: "mcpDriver",
    kind: "mcp",
    rules: { server: required("url" in Object(options.server) ? overHttp : overStdio) },
    callRules: { name, arguments: callable, output: callable, attach: callable },
    execute: async (call, toolCall) =>
      (await client()).callServer(options, { ...call, name: call.name ?? call.tool.id }, toolCall),
    server: {
      list: async (signal) => (await client()).listServer(options, signal),
      call: async (name, toolCall) => (await client()).callServer(options, { name, output: forModel }, toolCall),
    },
  });
}
