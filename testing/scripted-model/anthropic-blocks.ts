import { createHash } from "node:crypto";
import { blocksOf, listOf, type RequestFields } from "./protocol.js";

/** A tool, a block of the system prompt, or a block of a message. */
export interface PlacedBlock {
  role: unknown;
  /** Where it is in the request, as in `messages.1.content.0`. */
  place: string;
  block: RequestFields;
}

/** Lists a request's blocks in the order in which the model reads them. */
export function placedBlocks({ tools, system, messages }: RequestFields): PlacedBlock[] {
  const placed = (role: unknown, list: string, blocks: RequestFields[]): PlacedBlock[] =>
    blocks.map((block, index) => ({ role, place: `${list}.${index}`, block }));
  return [
    ...placed("tools", "tools", listOf(tools)),
    ...placed("system", "system", system === "" ? [] : blocksOf(system)),
    ...listOf(messages).flatMap(({ role, content }, i) => placed(role, `messages.${i}.content`, blocksOf(content))),
  ];
}

export const isThinking = ({ type }: RequestFields): boolean => type === "thinking" || type === "redacted_thinking";

/** Cache markers are left out, since they may move from one request to the next. */
export const digestOf = (...content: unknown[]): string =>
  createHash("sha256")
    .update(JSON.stringify(content, (key, value) => (key === "cache_control" ? undefined : value)))
    .digest("hex")
    .slice(0, 16);
