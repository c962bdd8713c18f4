import { defineTool, workflow } from "perdure";
import { z } from "zod";
import * as mini from "zod/mini";
import { z as z3 } from "zod/v3";
import { opaque, photograph } from "./tools.driver.js";

const adapter = "anthropic/claude-sonnet-5-5";

const inputs = {
  classic: z.object({ day: z.date().describe("When") }),
  mini: mini.object({ day: mini.date().check(mini.describe("When")) }),
  v3: z3.object({ day: z3.date().describe("When") }),
};

export const tools = Object.entries(inputs).map(([id, inputSchema]) =>
  defineTool({ id, description: "Books a day.", inputSchema, execute: ({ input }) => input.day.getUTCFullYear() }),
);

export const books = workflow({ id: "books" })
  .agent("ask", { adapter, prompt: "Go.", tools, outputSchema: inputs.v3 })
  .returns((b) => b.steps.ask.output.day.getUTCMonth());

export const looks = workflow({ id: "looks" })
  .agent("ask", { adapter, prompt: "Go.", tools: [photograph] })
  .agent("again", { sessionRef: "ask", prompt: "And now?", tools: [photograph] });

export const guesses = workflow({ id: "guesses" }).agent("ask", { adapter, prompt: "Go.", tools: [opaque] });
