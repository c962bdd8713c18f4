export { type ChatInput, chatThread } from "./chat/chat.js";
export { type ChatHandlerOptions, createChatHandler } from "./chat/create-chat-handler.js";
export type { ApprovalDescriptor, ReplyMetadata } from "./chat/follow-reply.js";
export type { ChatMessage } from "./chat/ui-messages.js";
export { createHandler, type Handler } from "./create-handler.js";
export type { Authenticate, Identity, Permission } from "./identity.js";
export { type ApprovalLinkOptions, approvalLink } from "./link-token.js";
export type { HandlerOptions } from "./options.js";
