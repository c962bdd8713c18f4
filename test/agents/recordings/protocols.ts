// What a recorded response means, worked out from its events by each provider's documents, with no code of the AI SDK's.
import { CLAUDE, GEMINI, LOCAL } from "../endpoint.js";

export interface Meaning {
  /** The answer, without reasoning, commentary or a summary. */
  text: string;
  calls: { name: string; input: unknown }[];
  /** The provider's own word. */
  stop: string;
  usage: { input: number; output: number; cached: number };
  /** Signatures, encrypted reasoning and the like, which the next request must hold. */
  wantedBack: string[];
}

export interface Protocol {
  adapter: string;
  recognises(first: any): boolean;
  /** A file may hold several responses. */
  startsResponse(event: any, before: any): boolean;
  meaningOf(events: any[]): Meaning;
}

const ofType = (events: any[], type: string) => events.filter((event) => event.type === type);
const parsed = (json: string, otherwise: unknown = {}) => (json === "" ? otherwise : JSON.parse(json));
const sum = (counts: (number | undefined)[]) => counts.reduce<number>((total, count) => total + (count ?? 0), 0);

const anthropic: Protocol = {
  adapter: CLAUDE,
  recognises: ({ type }) => type === "message_start",
  startsResponse: (_, before) => before.type === "message_stop",
  meaningOf(events) {
    const { message } = events[0];
    const streamed = ofType(events, "content_block_start").map(({ index, content_block }) => {
      const deltas = ofType(events, "content_block_delta").filter((event) => event.index === index);
      return { ...content_block, joined: (key: string) => deltas.map(({ delta }) => delta[key] ?? "").join("") };
    });
    const blocks = [...(message.content ?? []).map((block: object) => ({ ...block, joined: () => "" })), ...streamed];
    const ending = ofType(events, "message_delta").at(-1);
    const usage = { ...message.usage, ...ending?.usage };
    // The counts at the top leave out the call that made a summary.
    const calls = ofType(usage.iterations ?? [], "compaction").concat(usage);
    const cached = usage.cache_read_input_tokens ?? 0;
    return {
      text: ofType(blocks, "text")
        .map((block) => block.joined("text"))
        .join(""),
      calls: ofType(blocks, "tool_use").map(({ name, input, joined }) => ({
        name,
        input: parsed(joined("partial_json"), input),
      })),
      stop: ending?.delta.stop_reason ?? message.stop_reason,
      usage: {
        input: sum([...calls.map((call) => call.input_tokens), cached, usage.cache_creation_input_tokens]),
        output: sum(calls.map((call) => call.output_tokens)),
        cached,
      },
      wantedBack: [
        ...ofType(blocks, "thinking").flatMap((block) => [block.joined("thinking"), block.joined("signature")]),
        ...ofType(blocks, "compaction").map((block) => block.joined("content")),
      ],
    };
  },
};

const responses: Protocol = {
  adapter: "openai/gpt-5",
  recognises: ({ type }) => type === "response.created",
  startsResponse: ({ type }) => type === "response.created",
  meaningOf(events) {
    const items = ofType(events, "response.output_item.done").map(({ item }) => item);
    const commentary = items.filter(({ phase }) => phase === "commentary").map(({ id }) => id);
    const answer = ofType(events, "response.output_text.delta").filter(({ item_id }) => !commentary.includes(item_id));
    const { status, usage } = events.at(-1).response;
    const calls = ofType(items, "function_call").map((item) => ({ name: item.name, input: parsed(item.arguments) }));
    return {
      text: answer.map(({ delta }) => delta).join(""),
      // GPT models sometimes wrap their calls in one that is named "parallel".
      calls: calls.flatMap((call) =>
        call.name === "parallel"
          ? call.input.tool_uses.map((use: any) => ({ name: use.recipient_name.split(".")[1], input: use.parameters }))
          : [call],
      ),
      stop: status,
      usage: {
        input: usage.input_tokens,
        output: usage.output_tokens,
        cached: usage.input_tokens_details?.cached_tokens ?? 0,
      },
      wantedBack: [
        ...ofType(items, "reasoning").map((item) => item.encrypted_content ?? ""),
        ...commentary.map(() => "commentary"),
      ],
    };
  },
};

/** Applies a piece of Gemini's streamed arguments, whose path is such as `$.items[0].name`. */
function applyPiece(input: any, { jsonPath, stringValue, numberValue, boolValue }: any) {
  const [, first, index, rest] = /^\$(?:\.([^.[]+)|\[(\d+)\])(.*)$/.exec(jsonPath) as string[];
  const key = (first ?? index) as string;
  if (rest !== "") {
    input[key] ??= rest?.startsWith("[") ? [] : {};
    applyPiece(input[key], { jsonPath: `$${rest}`, stringValue, numberValue, boolValue });
  } else if (stringValue !== undefined) input[key] = (input[key] ?? "") + stringValue;
  else input[key] = numberValue ?? boolValue ?? null;
}

const google: Protocol = {
  adapter: GEMINI,
  recognises: (first) => "candidates" in first,
  startsResponse: () => false,
  meaningOf(events) {
    const candidates = events.flatMap((event) => event.candidates ?? []);
    const parts = candidates.flatMap(({ content }) => content?.parts ?? []);
    const calls: Meaning["calls"] = [];
    for (const { name, args = {}, partialArgs = [] } of parts.flatMap((part) => part.functionCall ?? [])) {
      if (name !== undefined) calls.push({ name, input: args });
      for (const piece of partialArgs) applyPiece(calls.at(-1)?.input, piece);
    }
    const usage = Object.assign({}, ...events.map((event) => event.usageMetadata));
    return {
      text: parts.map((part) => (part.thought ? "" : (part.text ?? ""))).join(""),
      calls,
      stop: candidates.at(-1).finishReason,
      usage: {
        input: usage.promptTokenCount,
        output: sum([usage.candidatesTokenCount, usage.thoughtsTokenCount]),
        cached: usage.cachedContentTokenCount ?? 0,
      },
      wantedBack: parts.map((part) => part.thoughtSignature ?? ""),
    };
  },
};

const chat: Protocol = {
  adapter: LOCAL,
  recognises: (first) => "choices" in first,
  startsResponse: (event, before) =>
    Boolean(before.usage && before.choices[0]?.finish_reason && event.choices[0]?.delta.role),
  meaningOf(events) {
    const choices = events.flatMap((event) => event.choices);
    const contents = choices.flatMap(({ delta }) => delta?.content ?? []);
    const pieces = choices.flatMap(({ delta }) => delta?.tool_calls ?? []);
    const calls = [...new Set(pieces.map(({ index }) => index))].map((index) => {
      const own = pieces.filter((piece) => piece.index === index).map((piece) => piece.function);
      return { name: own[0].name, input: parsed(own.map((piece) => piece.arguments ?? "").join("")) };
    });
    const usage = events.findLast((event) => event.usage).usage;
    return {
      // Mistral gives a list of typed parts in place of a string.
      text: contents.map((content) => (typeof content === "string" ? content : (content.text ?? ""))).join(""),
      calls,
      stop: choices.findLast((choice) => choice.finish_reason).finish_reason,
      usage: {
        input: usage.prompt_tokens,
        output: usage.total_tokens - usage.prompt_tokens,
        cached: usage.prompt_tokens_details?.cached_tokens ?? 0,
      },
      // DeepSeek and Moonshot refuse a tool's result unless the reasoning before its call comes with it.
      wantedBack: calls.length > 0 ? [choices.map(({ delta }) => delta?.reasoning_content ?? "").join("")] : [],
    };
  },
};

export const protocols = [anthropic, responses, google, chat];
