import type { ClientContext } from "../client/context.js";
import { type Client, contextOf } from "../client/create-client.js";
import {
  anything,
  callable,
  checkOptions,
  integerFrom,
  listOf,
  name,
  type Rules,
  required,
  rule,
} from "../contracts/rules.js";
import type { Authenticate } from "./identity.js";
import { checkLinkSecret } from "./link-token.js";
import { SharedStreams } from "./shared-streams.js";

/** What every handler takes. */
export interface CommonOptions {
  client: Client;
  authenticate: Authenticate;
  /** The largest body that a request may have. Default: 1 MiB. */
  maxBodyBytes?: number;
}

export interface HandlerOptions extends CommonOptions {
  /** The path at which the handler is mounted, such as `/perdure`. */
  basePath?: string;
  /** The workflows that callers may start. Default: none. */
  workflows?: readonly string[];
  /** Checks approval links. Default: `PERDURE_LINK_SECRET`. */
  linkSecret?: string;
  /** Where people reach Temporal's Web UI, to which the console then links. It alone may call the codec server. */
  webUiUrl?: string;
}

export const commonRules: Rules = {
  client: required(rule("what createClient returns", (client) => contextOf(client) !== undefined)),
  authenticate: required(callable),
  maxBodyBytes: integerFrom(1),
};

const handlerRules: Rules = {
  ...commonRules,
  basePath: rule('a path such as "/perdure"', (path) => typeof path === "string" && /^(\/[\w.~-]+)*\/?$/.test(path)),
  workflows: listOf(name),
  linkSecret: anything,
  webUiUrl: rule(
    "an http or https URL",
    (url) => typeof url === "string" && /^https?:\/\//.test(url) && URL.canParse(url),
  ),
};

/** What a handler's routes share. */
export interface HandlerContext extends HandlerOptions {
  /** For the functions in client/ that are not methods of the public client. */
  context: ClientContext;
  events: SharedStreams;
  /** Empty, or a path with no slash at its end. */
  basePath: string;
  workflows: readonly string[];
}

export function readHandlerOptions(options: HandlerOptions): HandlerContext {
  checkOptions("the handler's options", options, handlerRules);
  const { client, basePath = "", workflows = [], linkSecret = process.env.PERDURE_LINK_SECRET || undefined } = options;
  if (linkSecret !== undefined) checkLinkSecret("linkSecret", linkSecret);
  const context = contextOf(client) as ClientContext;
  return {
    ...options,
    context,
    events: new SharedStreams(context),
    linkSecret,
    basePath: basePath.replace(/\/$/, ""),
    workflows,
  };
}
