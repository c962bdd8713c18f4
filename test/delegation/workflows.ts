import { type Workflow, workflow } from "perdure";
import { z } from "zod";
import { book, look, publish, refund, release } from "./tools.driver.js";

const adapter = "anthropic/claude-sonnet-4-5";
const common = { adapter, maxOutputTokens: 1_000, retry: { maxAttempts: 1 } };
const topic = z.object({ topic: z.string() });

const researcher = workflow({ id: "researcher", description: "Researches a topic.", inputSchema: topic })
  .agent("work", { ...common, prompt: (b) => b.input.topic, tools: [look, publish] })
  .returns((b) => b.steps.work.text);

export const lead = workflow({ id: "lead" }).agent("lead", {
  ...common,
  prompt: "Lead.",
  tools: [{ workflow: researcher }],
  toolConcurrency: 5,
});

const trip = workflow({ id: "trip", inputSchema: z.object({ to: z.string(), on: z.date().optional() }) })
  .tool("flight", { tool: book, input: (b) => ({ what: b.input.to }) })
  .compensate((s) => s.tool("release", { tool: release, input: (b) => ({ what: b.steps.flight.what }) }))
  .returns(({ input }) => {
    if (input.to === "Atlantis") throw new Error("it has sunk");
    return `booked for ${input.on?.getUTCFullYear()}`;
  });

export const travel = workflow({ id: "travel" })
  .agent("plan", { ...common, prompt: "Plan.", cacheable: true, tools: [{ workflow: trip, mutates: ["trips"] }] })
  .approval("pay", { prompt: "Pay?" });

/** Its workflow is made by the selector, from a binding and a random number. */
export const selecting = workflow({ id: "selecting", inputSchema: z.array(z.string()) }).map("each", {
  over: (b) => b.input,
  body: (s, customer) =>
    s
      .transform("owner", () => customer.toUpperCase())
      .agent("ask", {
        ...common,
        prompt: customer,
        tools: ({ steps: { owner } }) => {
          const ticket = Math.random();
          const whose = workflow({ id: "whose", inputSchema: z.string() })
            .tool("look", { tool: look, input: (b) => ({ what: `${b.input} of ${owner}` }) })
            .returns(() => ticket);
          return [{ workflow: whose, description: String(ticket) }];
        },
      }),
});

export const selectedTravel = workflow({ id: "selected-travel" })
  .agent("plan", { ...common, prompt: "Plan.", cacheable: true, tools: () => [look, { workflow: trip }] })
  .approval("pay", { prompt: "Pay?" });

const circle = (id: string, other: () => Workflow) =>
  workflow({ id, inputSchema: z.object({}) })
    .agent("talk", { ...common, prompt: id, tools: () => [{ workflow: other() }], toolConcurrency: 4 })
    .catch((s) => s.transform("gave-up", (b) => `${id} gave up: ${b.error.code}`));
export const ping: Workflow = circle("ping", () => pong);
const pong: Workflow = circle("pong", () => ping);

export const refunds = workflow({ id: "refunds" }).agent("reply", { ...common, prompt: "Go.", tools: [refund] });

export const strictRefunds = workflow({ id: "strict-refunds" }).agent("reply", {
  ...common,
  prompt: "Go.",
  tools: [{ tool: refund, approval: { when: ({ cents }) => cents > 100, timeoutMs: 50 } }],
});

export const refundStep = workflow({ id: "refund-step", inputSchema: z.string() }).tool("refund", {
  tool: refund,
  input: (b) => ({ dollars: b.input }),
});

export const handOff = workflow({ id: "hand-off" })
  .agent("triage", {
    ...common,
    prompt: "Help.",
    details: true,
    tools: [
      { tool: look, toModelOutput: ({ what }) => `found ${what}` },
      { tool: book, endsTurn: true },
    ],
  })
  .agent("expert", { sessionRef: "triage" })
  .returns((b) => b.steps);

const sameThread = workflow({ id: "same-thread", inputSchema: z.string() }).agent("again", {
  ...common,
  thread: (b) => b.input,
  prompt: "Again.",
});

export const chat = workflow({ id: "chat", inputSchema: z.string() }).agent("reply", {
  ...common,
  thread: (b) => b.input,
  prompt: "Go.",
  tools: [{ workflow: sameThread }, { workflow: researcher, approval: "always" }],
});
