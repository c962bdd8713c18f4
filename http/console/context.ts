import type { HandlerContext } from "../options.js";
import type { WorkflowReader } from "./run/workflow-reader.js";
import type { Urls } from "./urls.js";

/** What the console's pages share. */
export interface ConsoleContext extends HandlerContext {
  urls: Urls;
  reader: WorkflowReader;
}
