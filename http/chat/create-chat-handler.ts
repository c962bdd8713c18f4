import { type Context, Hono } from "hono";
import type { ClientContext } from "../../client/context.js";
import { contextOf } from "../../client/create-client.js";
import { RunError } from "../../contracts/errors.js";
import { checkOptions, name, type Rules, required } from "../../contracts/rules.js";
import type { Handler } from "../create-handler.js";
import { errorResponse } from "../errors.js";
import { requirePermission } from "../identity.js";
import { type Authenticated, authenticated, permitted } from "../middleware/authenticate.js";
import { limitBody } from "../middleware/limit-body.js";
import { sameOrigin } from "../middleware/same-origin.js";
import { type CommonOptions, commonRules } from "../options.js";
import { readBody } from "../read-request.js";
import { SharedStreams } from "../shared-streams.js";
import { answerApprovals } from "./approvals.js";
import { Chat, type ChatContext } from "./chat.js";
import { followReply } from "./follow-reply.js";
import { readMessages, unreadReply } from "./history.js";
import { readChatRequest } from "./request.js";
import { stopReply, takeTurn } from "./take-turn.js";

export interface ChatHandlerOptions extends CommonOptions {
  /** The id of the workflow that answers each message. Its input is a `ChatInput`. */
  workflow: string;
  /** The largest body that a request may have. Default: 10 MiB, since `useChat` sends its whole conversation. */
  maxBodyBytes?: number;
}

const rules: Rules = { ...commonRules, workflow: required(name) };

const DEFAULT_BODY_BYTES = 10 * 1024 * 1024;

const UNCACHED = { "cache-control": "no-store" };

/** Returns the end of a request's path, which alone chooses the route, so that the handler can be mounted anywhere. */
function routedPath({ method, url }: Request): string {
  const end = method === "POST" ? /\/[^/]+\/stop(?=\/?$)/ : /\/[^/]+\/(stream|messages)(?=\/?$)/;
  return end.exec(new URL(url).pathname)?.[0] ?? "/";
}

/**
 * Makes a handler for the AI SDK's `useChat`. Each message starts a run of `workflow`, on a thread that belongs to the
 * person whom `authenticate` gives. Mount it at the hook's `api`, and at every path below that.
 */
export function createChatHandler(options: ChatHandlerOptions): Handler {
  checkOptions("the chat handler's options", options, rules);
  const { client, workflow, authenticate, maxBodyBytes = DEFAULT_BODY_BYTES } = options;
  const context = contextOf(client) as ClientContext;
  const handler: ChatContext = { context, workflow, events: new SharedStreams(context) };
  const chatOf = (c: Context<Authenticated>, id = c.req.param("id") ?? ""): Chat =>
    new Chat(handler, c.var.identity, id);

  const app = new Hono<Authenticated>({ getPath: routedPath });
  app.use(sameOrigin(), authenticated(authenticate), limitBody(maxBodyBytes));

  app.post("/", async (c) => {
    const request = readChatRequest(await readBody(c));
    const chat = chatOf(c, request.chatId);
    if (request.kind === "answer")
      return followReply(chat, await answerApprovals(chat, request.answers, c.req.raw.signal), request.answers);
    requirePermission(chat.identity, "start");
    return followReply(chat, await takeTurn(chat, request));
  });
  app.post("/:id/stop", permitted("start"), async (c) => c.json(await stopReply(chatOf(c))));
  app.get("/:id/messages", permitted("read"), async (c) => c.json(await readMessages(chatOf(c)), 200, UNCACHED));
  app.get("/:id/stream", permitted("read"), async (c) => {
    const chat = chatOf(c);
    const runId = await unreadReply(chat);
    return runId === undefined ? c.body(null, 204, UNCACHED) : followReply(chat, runId);
  });

  app.onError(errorResponse);
  const routes = "POST /, POST /:id/stop, GET /:id/stream and GET /:id/messages";
  app.notFound((c) => errorResponse(new RunError("not_found", `a chat's routes are ${routes}`), c));
  return async (request) => app.fetch(request);
}
