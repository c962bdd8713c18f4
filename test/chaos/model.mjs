import { setTimeout as sleep } from "node:timers/promises";
import { scriptedModel } from "perdure/testing";

/** The list price of the workflows' model, in dollars for a million tokens. */
const PRICE = { input: 3, output: 15 };

/** A model that calls its tools with its prompt, and then repeats what they gave. With none, it spends all that it may. */
export const startModel = () =>
  scriptedModel(async ({ messages, prompt, tools, maxOutputTokens }) => {
    if (tools.length === 0) return sleep(300, { text: "Spent.", usage: { output: maxOutputTokens } });
    const results = messages.filter(({ role }) => role === "tool").map(({ text }) => text);
    if (results.length > 0) return `The tools gave ${results.join(" and ")}.`;
    return { toolCalls: tools.map((name) => ({ name, input: JSON.parse(prompt) })) };
  });

/** What the endpoint has billed for a run's requests, those whose replies were lost included. */
export const billOf = (model, run) =>
  model.requests
    .filter(({ prompt, usage }) => usage && JSON.parse(prompt).run === run)
    .reduce((sum, { usage }) => sum + (usage.input * PRICE.input + usage.output * PRICE.output) / 1e6, 0);
