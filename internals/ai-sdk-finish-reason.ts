import { messageOf } from "../contracts/errors.js";

/**
 * Recognises the error that `@ai-sdk/openai-compatible` puts in a stream that gave no finish reason. Some servers never
 * give one, so that error alone does not mean that the reply broke off.
 *
 * This relies on the wording of the SDK's message. The error has no code, and its class also stands for malformed data.
 */
export const isMissingFinishReason = (error: unknown): boolean => /without a finish reason/.test(messageOf(error));
