import { digestOf, placedBlocks } from "./anthropic-blocks.js";
import { tokensIn } from "./complete-reply.js";
import { fieldsOf, type RequestFields, textOf } from "./protocol.js";

/** From each marker, Anthropic looks at this many blocks for a prefix that it has cached, the marked one included. */
const LOOKBACK_BLOCKS = 20;

const LIFETIME_MS = { usual: 300_000, long: 3_600_000 };

/** A shorter prefix is not cached, and no error says so. */
function leastTokens(model: string): number {
  if (/haiku-4-5|opus-4-[56]/.test(model)) return 4_096;
  return /haiku-3|3(-5)?-haiku|opus-4-7/.test(model) ? 2_048 : 1_024;
}

/** A request up to the end of one of its blocks. */
interface Prefix {
  key: string;
  tokens: number;
  marker: unknown;
}

/** A change of the reply's format invalidates all but the tools. One of `tool_choice` or `thinking` spares the system prompt too. */
function prefixesOf(body: RequestFields): Prefix[] {
  const { format } = fieldsOf(body.output_config);
  let [key, characters] = [String(body.model), 0];
  return placedBlocks(body).map(({ role, block }, index, { length }) => {
    const settings = role === "tools" ? [] : role === "system" ? [format] : [format, body.tool_choice, body.thinking];
    key = digestOf(key, role, block, settings);
    characters += textOf(block.text ?? block.content).length;
    // A marker on the request itself stands for one on its last block.
    const marker = block.cache_control ?? (index === length - 1 ? body.cache_control : undefined);
    return { key, tokens: tokensIn(characters), marker };
  });
}

/**
 * Anthropic's prompt cache, by its documented rules. A request writes the prefix that ends at each of its markers, and
 * reads the longest that an earlier request has written, if that ends at a marker or shortly before one.
 */
export class PromptCache {
  private readonly entries = new Map<string, { until: number; lifetimeMs: number }>();

  /** Returns how many of the request's tokens are read from the cache, and how many are written to it. */
  use(body: RequestFields, now = Date.now()): { cacheRead: number; cacheWrite: number } {
    const prefixes = prefixesOf(body);
    const least = leastTokens(String(body.model));
    const marked = prefixes.filter(({ marker, tokens }) => marker && tokens >= least);
    let cacheRead = 0;
    for (const prefix of marked) {
      const searched = prefixes.slice(0, prefixes.indexOf(prefix) + 1).slice(-LOOKBACK_BLOCKS);
      for (const { key, tokens } of searched) {
        const entry = this.entries.get(key);
        if (entry === undefined || entry.until <= now) continue;
        entry.until = now + entry.lifetimeMs;
        cacheRead = Math.max(cacheRead, tokens);
      }
    }
    for (const { key, marker } of marked) {
      const lifetimeMs = fieldsOf(marker).ttl === "1h" ? LIFETIME_MS.long : LIFETIME_MS.usual;
      this.entries.set(key, { until: now + lifetimeMs, lifetimeMs });
    }
    return { cacheRead, cacheWrite: (marked.at(-1)?.tokens ?? 0) - cacheRead };
  }
}
