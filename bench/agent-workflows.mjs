import { defineDriver, defineTool, implementTool } from "perdure";
import { z } from "zod";

const tool = defineTool({
  id: "bench.request",
  description: "Sends one request to the scripted endpoint.",
  inputSchema: z.null(),
  outputSchema: z.number(),
});

async function request() {
  const body = JSON.stringify({ model: "bench", messages: [{ role: "user", content: "Go." }] });
  const response = await fetch(`${process.env.ANTHROPIC_BASE_URL}/messages`, { method: "POST", body });
  return (await response.text()).length;
}

export const driver = defineDriver({
  id: "bench-http",
  name: "HTTP",
  description: "Calls the scripted endpoint.",
  kind: "http",
  implements: [{ tool: tool.id }],
  implementations: [implementTool(tool, request)],
});

/** Runs the step as many times in a row as the input says. */
const repeating = (id, step) => ({
  id,
  steps: [{ kind: "loop", id: "calls", while: (b, done) => done < b.input, maxIterations: 1_000, body: [step] }],
});

export const tools = repeating("bench-tool", {
  kind: "tool",
  id: "call",
  tool,
  candidates: [driver],
  input: () => null,
});

export const agents = repeating("bench-agent", {
  kind: "agent",
  id: "call",
  adapter: "anthropic/claude-sonnet-5-5",
  prompt: "Go.",
});

export const oneStep = {
  id: "bench-one-step",
  steps: [
    {
      kind: "tool",
      id: "call",
      tool: defineTool({ id: "bench.nothing", description: "Does nothing.", execute: async () => null }),
      input: () => null,
    },
  ],
};

function chatting(id, compact) {
  const thread = (b) => b.input.chat;
  const body = [{ ...agents.steps[0].body[0], system: "Be brief.", prompt: (b) => b.input.text, thread, compact }];
  return {
    id,
    steps: [{ kind: "loop", id: "turns", while: (b, done) => done < b.input.turns, maxIterations: 1_000, body }],
  };
}

export const chat = chatting("bench-chat");
export const smallChat = chatting("bench-small-chat", { atTokens: 8_000 });
