// A server that has no parser for its model's reasoning leaves it in the text, before the answer. Only the start of a
// reply is taken for reasoning, so an answer that merely mentions these tags is left as it is.

/** The tags of DeepSeek and Qwen, Claude and Nova, Gemini and Gemma, Seed, Magistral, and Kimi. */
const TAGS = [
  ["<think>", "</think>"],
  ["<thinking>", "</thinking>"],
  ["<thought>", "</thought>"],
  ["<seed:think>", "</seed:think>"],
  ["[THINK]", "[/THINK]"],
  ["◁think▷", "◁/think▷"],
] as const;

/** Returns the index after the blank lines, or else the spaces, that follow a closing tag. */
const pastGap = (text: string, index: number): number =>
  index + (/^(\s*\n| *)/.exec(text.slice(index))?.[0].length ?? 0);

/** Returns the length of the tagged reasoning with which a text begins. A tag that is never closed takes all of it. */
export function taggedReasoningLength(text: string): number {
  for (let length = 0; ; ) {
    const rest = text.slice(length).trimStart();
    const [, closing] = TAGS.find(([opening]) => rest.startsWith(opening)) ?? [];
    if (closing === undefined) return length;
    const index = text.indexOf(closing, length);
    if (index < 0) return text.length;
    length = pastGap(text, index + closing.length);
  }
}

/** Whether more text could still show this to be the start of reasoning. */
export function mayOpenReasoning(text: string): boolean {
  const start = text.trimStart();
  return TAGS.some(([opening]) => opening.startsWith(start));
}

export const mayEndTag = (delta: string): boolean => TAGS.some(([, closing]) => delta.includes(closing.slice(-1)));

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/**
 * Returns the length of reasoning that has only its closing tag, as it does when the server's chat template has put
 * `<think>` at the end of the prompt. A tag that is quoted, in code, in JSON or a word of a sentence does not count.
 */
export function unopenedReasoningLength(text: string): number {
  const [[opening, closing]] = TAGS;
  const index = text.indexOf(closing);
  if (index < 0) return 0;
  const before = text.slice(0, index);
  const isMention = /[ `"']/.test(before.slice(-1)) && !/^\r?\n/.test(text.slice(index + closing.length));
  const isFenced = before.split("```").length % 2 === 0;
  return before.includes(opening) || isMention || isFenced || isJson(text) ? 0 : pastGap(text, index + closing.length);
}
