import type { Compaction, Overfull } from "../../../contracts/agents/compaction.js";
import type { ModelResult, OfferedTool } from "../../../contracts/agents/model-call.js";
import type { Entry, Transcript } from "../../../storage/transcripts.js";
import { getReply } from "../models/reply.js";
import type { Caller } from "../models/send.js";
import { boundariesIn, chooseBoundary } from "./boundaries.js";
import { answerReads, readerBeside, withResultsCut } from "./long-results.js";
import { fixedTokens, reportedTokens, tokensOf, total } from "./size.js";
import { boundsOf, rethrowWithOverflow } from "./window.js";

/** What stays word for word by default, and the most that may, as shares of the room for messages. */
const KEPT_SHARE = { usual: 0.25, most: 0.75 };
const MOST_KEPT_BY_DEFAULT = 20_000;

/** If what must stay is this many times the window, no error of the estimate explains it, and no summary can help. */
const HOPELESS = 1.5;

/** A request, as it would be sent under some bounds. */
interface Fitted {
  entries: Entry[];
  /** An estimate of its size. */
  tokens: number;
  /** The tokens that are left for messages. */
  room: number;
  outputLimit: number;
  /** Present if older messages are to be summarised first. */
  overfull?: Overfull;
}

function fit(
  { request, model }: Caller,
  transcript: Transcript,
  compact: Compaction,
  reader: OfferedTool,
  known?: number,
): Fitted {
  const { window = Infinity, input, output } = boundsOf(model, known, compact, request.outputLimit);
  const fixed = fixedTokens(request, transcript.entries);
  const room = Math.max(Math.floor(input - fixed), 0);
  const entries = withResultsCut(transcript.entries, room, reader.name);
  const sizes = entries.map(({ message }) => (message.role === "system" ? 0 : tokensOf(message)));
  const tokens = fixed + total(sizes);
  const fitted = { entries, tokens, room, outputLimit: output };
  const likely = Math.max(tokens, reportedTokens(entries, sizes, request.adapter));
  if (likely <= input) return fitted;

  // A report that is above the estimate shows that the text has more tokens than is usual.
  const { keepTokens = Math.min(room * KEPT_SHARE.usual, MOST_KEPT_BY_DEFAULT) } = compact;
  const keep = Math.min(keepTokens, room * KEPT_SHARE.most) * (tokens / likely);
  // A summary covers more than the one before it, and only what is stored.
  const boundaries = boundariesIn(entries).filter((index) => {
    const { position } = entries[index - 1] as Entry;
    return position >= transcript.covered && position < transcript.length;
  });
  const boundary = chooseBoundary(boundaries, entries, sizes, keep);
  if (boundary === undefined || fixed + total(sizes.slice(boundary)) > window * HOPELESS) return fitted;
  const upTo = Math.min((entries[boundary] as Entry).position, transcript.length);
  return { ...fitted, overfull: { overfull: { upTo, room }, tokens: likely } };
}

/** Gets a reply to as much as the model's window holds, or says what must be summarised first. */
export async function replyWithin(
  caller: Caller,
  transcript: Transcript,
  compact: Compaction,
  window: number | undefined,
): Promise<ModelResult> {
  const { request, storage } = caller;
  const reader = readerBeside(request.tools);
  const { entries, tokens, room, outputLimit, overfull } = fit(caller, transcript, compact, reader, window);
  if (overfull !== undefined) return overfull;

  const needsReader = entries.some(
    (entry, index) =>
      entry !== transcript.entries[index] || (entry.message.role === "tool" && entry.message.name === reader.name),
  );
  const tools = needsReader ? [...request.tools, reader] : request.tools;
  const wouldShrink = (lower: Compaction): boolean => {
    const next = fit(caller, transcript, lower, reader, window);
    return next.overfull !== undefined || next.tokens < tokens || next.outputLimit < outputLimit;
  };
  const result = await getReply({ ...caller, request: { ...request, tools, outputLimit } }, transcript, entries).catch(
    (error) => rethrowWithOverflow(error, tokens, compact, wouldShrink),
  );
  if (!("calls" in result)) return result;
  return { ...result, calls: await answerReads(result.calls, { storage, transcript, room, reader: reader.name }) };
}
