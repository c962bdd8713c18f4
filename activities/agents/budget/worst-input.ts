// An upper bound on a request's input tokens, with no tokenizer. Every token is at least a byte, so bytes are a bound,
// though about four times too high. A provider reports the input of each call, however, and most calls only add to the
// one before. So each reply records that report with digests of what was sent, and only what is new counts by its bytes.

import { createHash } from "node:crypto";
import type { AssistantMessage } from "../../../contracts/agents/transcript.js";
import type { SdkCallOptions } from "../models/model.js";
import { leastTokens, mostTokens, partSize, type Size, sum, textSize, toolsSize } from "./input-size.js";

/** The tokens that providers add to any request. */
const REQUEST_FRAMING = 64;

const digestOf = (...content: unknown[]): string =>
  createHash("sha256").update(JSON.stringify(content)).digest("base64url").slice(0, 22);

/**
 * A reply's reasoning is sent back as a summary or a signature, and billed as input at its full length. That is at most
 * the reply's output.
 */
function hiddenTokens({ parts, tokens, limit, continues }: AssistantMessage): number {
  if (!parts.some(({ type, metadata }) => type === "reasoning" || metadata !== undefined)) return 0;
  return continues ? limit : (tokens?.output ?? limit);
}

export interface InputBound {
  most: number;
  /** A provider's count is not believed if it is lower than this. */
  least: number;
  /** What the reply must record, for the calls after it. */
  asked: AssistantMessage["asked"];
}

/**
 * Lists the parts of a request's messages, each with a digest that covers those before it. Cache markers move, but are
 * on the messages and so are left out. Provider options count, since some have a provider drop part of what it is sent.
 */
function partsOf(
  { prompt, providerOptions }: SdkCallOptions,
  modelId: string,
): { role: string; digest: string; size: Size }[] {
  let digest = digestOf(modelId, providerOptions);
  return prompt.flatMap(({ role, content }) =>
    (typeof content === "string" ? [] : content).map((part) => {
      digest = digestOf(digest, role, part);
      return { role, digest, size: partSize(part) };
    }),
  );
}

/** `replies` are those of the transcript that this model wrote, in order. */
export function boundInput(options: SdkCallOptions, modelId: string, replies: AssistantMessage[]): InputBound {
  const system = options.prompt.map(({ content }) => (typeof content === "string" ? content : "")).join("");
  const parts = partsOf(options, modelId);
  const asked = {
    system: digestOf(system),
    tools: digestOf(options.tools, options.toolChoice, options.responseFormat),
    // A prefill is left out, since the reply will be joined to it.
    messages: parts.findLast(({ role }) => role !== "assistant")?.digest ?? "",
  };
  const sizes = [textSize(system), toolsSize(options), ...parts.map(({ size }) => size)];
  const bound = (reported: number, added: Size[], since: AssistantMessage[]): InputBound => {
    const hidden = since.reduce((tokens, reply) => tokens + hiddenTokens(reply), 0);
    const most = REQUEST_FRAMING + reported + mostTokens(sum(added), modelId) + hidden;
    return { most, least: leastTokens(sum(sizes)), asked };
  };

  const lengths = new Map(parts.map(({ digest }, index) => [digest, index + 1]));
  const latest = replies.findLast((reply) => reply.tokens && reply.asked && lengths.has(reply.asked.messages));
  if (latest?.tokens === undefined || latest.asked === undefined) return bound(0, sizes, replies);
  const before = latest.asked;
  const length = lengths.get(before.messages) as number;
  const known = [
    before.system === asked.system,
    before.tools === asked.tools,
    ...parts.map((_, index) => index < length),
  ];
  if (latest.tokens.input < leastTokens(sum(sizes.filter((_, index) => known[index])))) return bound(0, sizes, replies);
  const added = sizes.filter((_, index) => !known[index]);
  return bound(latest.tokens.input, added, replies.slice(replies.indexOf(latest)));
}
