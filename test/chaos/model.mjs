import { scriptedModel } from "perdure/testing";

/** A model that calls both tools with its prompt, and then repeats what they gave. */
export const startModel = () =>
  scriptedModel(({ messages, prompt, tools }) => {
    const results = messages.filter(({ role }) => role === "tool").map(({ text }) => text);
    if (results.length > 0) return `The tools gave ${results.join(" and ")}.`;
    return { toolCalls: tools.map((name) => ({ name, input: JSON.parse(prompt) })) };
  });
