export { createHandler, type Handler } from "./create-handler.js";
export type { Authenticate, Identity, Permission } from "./identity.js";
export { type ApprovalLinkOptions, approvalLink } from "./link-token.js";
export type { HandlerOptions } from "./options.js";
