// A thinking block's signature holds digests of its text, of the conversation before it, and of the thinking block
// before it. The endpoint therefore remembers nothing, and can check a block that another endpoint has signed. A
// signature of any other form, such as one from a recording, is taken on trust.

import { digestOf, isThinking, placedBlocks } from "./anthropic-blocks.js";
import { fieldsOf, type RequestFields } from "./protocol.js";

const SIGNATURE = /^scripted\.(\w+)\.(\w+)\.(\w+)$/;

/** The models that bind a block to its conversation: Fable and Mythos from 5.1, and the others from 5.5. */
const BINDING_MODELS = /claude-((fable|mythos)-5-[1-9]|[a-z]+-(5-[5-9]|[6-9]))(?!\d)/;

/** What comes before a place in the conversation. */
interface Prefix {
  /** A digest of everything but the thinking blocks. */
  content: string;
  /** A digest of the last thinking block. */
  thinking?: string;
}

const extended = (prefix: Prefix, role: unknown, block: RequestFields): Prefix =>
  isThinking(block)
    ? { ...prefix, thinking: digestOf(block) }
    : { ...prefix, content: digestOf(prefix.content, role, block) };

const EMPTY: Prefix = { content: "none" };

/** Signs the thinking with which a reply to this request begins. */
export function signThinking(text: string, body: RequestFields): string {
  const { content, thinking = "none" } = placedBlocks(body).reduce(
    (prefix, { role, block }) => extended(prefix, role, block),
    EMPTY,
  );
  return `scripted.${digestOf(text)}.${content}.${thinking}`;
}

/** Blocks may be left out from the start of a conversation, or from its end, but not from between others. */
export function* invalidThinking(body: RequestFields, model: string): Iterable<string> {
  const { prefix_mismatch_behavior: onMismatch } = fieldsOf(fieldsOf(body.thinking).block_binding);
  const binds = BINDING_MODELS.test(model) && onMismatch !== "drop_block";
  let prefix = EMPTY;
  for (const { role, place, block } of placedBlocks(body)) {
    if (block.type === "thinking") {
      if (!block.signature) yield `${place}.thinking.signature: Field required`;
      const [signed, text, content, thinking] = SIGNATURE.exec(String(block.signature)) ?? [];
      const invalid = `${place}: Invalid \`signature\` in \`thinking\` block`;
      if (signed && text !== digestOf(block.thinking)) yield invalid;
      if (signed && binds && (content !== prefix.content || thinking !== (prefix.thinking ?? thinking))) {
        yield `${invalid}. The block is bound to a different conversation.`;
      }
    }
    prefix = extended(prefix, role, block);
  }
}
