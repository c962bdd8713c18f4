import type { ScriptedReply, ScriptedRequest } from "perdure/testing";

export const isSummarizer = ({ system }: ScriptedRequest) => system.startsWith("You summarize");

/** A token for every four characters of the whole request, its tools and its framing included. */
export const sizeOf = ({ body }: ScriptedRequest) => Math.ceil(JSON.stringify(body).length / 4);

/** A summariser that keeps every fact that it is sent, such as `FACT-7`, and nothing else. */
export function summaryOf({ prompt }: ScriptedRequest) {
  return `Known: ${[...new Set(prompt.match(/FACT-\w+/g))].join(" ")}.`;
}

const tooLong = (size: number, window: number) => ({
  status: 400,
  text: `prompt is too long: ${size} tokens > ${window} maximum`,
});

type Reply = ScriptedReply | string;

/** A model that refuses what its window does not hold, writes summaries, and otherwise answers by `reply`. */
export const withWindow =
  (window: number, reply: (request: ScriptedRequest) => Reply = () => "Noted.", refuse = tooLong) =>
  (request: ScriptedRequest): Reply => {
    if (sizeOf(request) > window) return refuse(sizeOf(request), window);
    return isSummarizer(request) ? summaryOf(request) : reply(request);
  };

export const filler = (tokens: number) => "the ".repeat(tokens);

export const textOf = ({ messages }: ScriptedRequest) => messages.map(({ text }) => text).join("\n");

/** Earlier turns for `messages`, each with a fact of its own. */
export const history = (turns: number, tokens = 200) =>
  Array.from({ length: turns }, (_, n) => [
    { role: "user" as const, content: `FACT-${n} ${filler(tokens)}` },
    { role: "assistant" as const, content: `Noted ${n}.` },
  ]).flat();

export const factsIn = (text: string) => new Set(text.match(/FACT-\w+/g)).size;
