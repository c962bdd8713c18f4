import type { JsonObject } from "../json.js";
import { operation } from "../operations.js";

/** A tool as an MCP server lists it. */
export interface ListedTool {
  name: string;
  description: string;
  schema: JsonObject;
  readOnly: boolean;
  idempotent: boolean;
}

export interface ListingRequest {
  driver: string;
  /** The tools that are wanted. Default: all. */
  only?: readonly string[];
  timeoutMs: number;
}

export const listTools = operation<ListingRequest, ListedTool[]>("perdure.list-tools");
