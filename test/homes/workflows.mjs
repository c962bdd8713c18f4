// The workflows of the kept homes. A release ran them, and today's code goes on from there, so an edit here must leave
// every step's path, input and tool as they are. A later release may add workflows.
import { appendFileSync } from "node:fs";
import { defineDriver, defineTool, implementTool, ToolError } from "perdure";
import { z } from "zod";

const inputSchema = z.object({ label: z.string(), value: z.unknown(), times: z.number().optional() });
const tool = (id, more) => defineTool({ id, description: id, inputSchema, outputSchema: z.unknown(), ...more });

const [echo, pay, ship] = [tool("echo", { version: "2" }), tool("pay", { approval: "always" }), tool("ship")];

/** Every tool logs its call, and returns `value`, repeated if `times` says so. `ship` fails until CARRIER is set. */
const implement = (which) =>
  implementTool(which, ({ input: { label, value, times }, idempotencyKey: key }) => {
    appendFileSync(process.env.CALL_LOG, `${JSON.stringify({ label, value, key })}\n`);
    if (which === ship && !process.env.CARRIER) throw new ToolError({ code: "no_carrier", message: "nobody ships it" });
    return times === undefined ? value : value.repeat(times);
  });

const driver = defineDriver({
  id: "logged",
  name: "Logged",
  description: "Logs its calls.",
  kind: "builtin",
  implements: [echo, pay, ship].map(({ id }) => ({ tool: id })),
  implementations: [echo, pay, ship].map(implement),
});

const call = (id, value, { times, ...more } = {}) => ({
  kind: "tool",
  id,
  tool: echo,
  candidates: [driver],
  input: (b) => ({ label: id, value: value(b), ...(times && { times }) }),
  ...more,
});
const gate = { kind: "approval", id: "gate", prompt: "Go on?" };
const sub = (id, input, ...steps) => ({ kind: "subworkflow", id, workflow: { id: `nested-${id}`, steps }, input });
const map = (over, body) => ({ kind: "map", id: "each", over, parallelism: 0, shardSize: 1, body });
const ask = (id, more) => ({
  kind: "agent",
  id,
  adapter: "anthropic/scripted",
  prompt: id,
  maxOutputTokens: 1000,
  ...more,
});

/** Over 32 KiB, so it goes to storage. */
const LARGE = { times: 10_000 };
const summary = (text) => `${text.slice(0, 6)} × ${text.length / 6}`;

/** Its input is large too. Each item waits in a subworkflow, and reads stored values only after its gate. */
export const nested = {
  id: "nested",
  steps: [
    call("large", () => "stored", LARGE),
    map(
      () => ["a", "b"],
      (item) =>
        sub(
          "review",
          (b) => ({ large: b.steps.large }),
          call("draft", () => item),
          gate,
          call("sign", (b) => `${b.steps.draft} by ${b.steps.gate.who}: ${summary(b.input.large)}`),
        ),
    ),
  ],
  output: (b) => ({ signed: b.steps.each, input: summary(b.input.text), since: b.input.since }),
};

export const capped = {
  id: "capped",
  steps: [ask("refund", { tools: [{ tool: pay, candidates: [driver] }] })],
  output: (b) => b.steps.refund.text,
};

const undoable = (id, value) => call(id, () => value, { compensate: call(`undo-${id}`, (b) => b.steps[id]) });

export const saga = {
  id: "saga",
  steps: [undoable("book", "room 12"), sub("billing", () => null, undoable("charge", "receipt 7")), gate],
};

/** A retry reads each of these steps from the first run's histories in a way of its own. */
export const failed = {
  id: "failed",
  steps: [
    call("large", () => "failed", LARGE),
    call("local", () => "in a local activity", { dispatch: "local" }),
    map(
      () => [1, 2],
      (n) => call("item", () => n * 10),
    ),
    ask("advise"),
    gate,
    call("ship", () => "shipped", { tool: ship }),
  ],
  output: ({ steps }) => [summary(steps.large), steps.local, steps.each, steps.advise.text, steps.gate.who, steps.ship],
};

/** The last step is not cacheable, and continues the conversation that a cache entry holds. */
export const cached = {
  id: "cached",
  steps: [
    call("large", () => "cached", { ...LARGE, cacheable: true }),
    call("typed", () => new Map([["at", new Date(7)]]), { cacheable: true, context: () => ({ tenant: "acme" }) }),
    map(
      (b) => b.input,
      (item) => call("item", () => item.toUpperCase(), { cacheable: true }),
    ),
    ask("brief", { cacheable: true, system: "Be brief.", tools: [{ tool: echo, candidates: [driver] }] }),
    ask("more", { adapter: undefined, sessionRef: "brief" }),
  ],
  output: ({ steps }) => ({ large: steps.large, typed: steps.typed, items: steps.each, brief: steps.brief.text }),
};
