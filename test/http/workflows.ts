import { appendFileSync } from "node:fs";
import { defineTool, defineWorkflow, type GateEvent, ToolError } from "perdure";
import { approvalLink } from "perdure/http";
import { z } from "zod";

const review = { kind: "approval", id: "review", prompt: "Pay?", approvers: ["role:finance"] } as const;

export const order = defineWorkflow({
  id: "order",
  tags: (b: any) => b.input?.tags ?? {},
  steps: [
    { kind: "transform", id: "price", compute: () => 12 },
    { ...review, value: (b: any) => b.input?.value },
  ],
});

export const pair = defineWorkflow({ id: "pair", steps: [{ ...review, quorum: 2 }] });

/** Its gate is in a child. */
export const nested = defineWorkflow({ id: "nested", steps: [{ kind: "subworkflow", id: "sub", workflow: order }] });

export const paid = defineWorkflow({ id: "paid", steps: [{ kind: "suspend", id: "wait", on: ["paid"] }] });

export const echo = defineWorkflow({ id: "echo", steps: [{ kind: "transform", id: "say", compute: (b) => b.input }] });

/** Two runs that have one key within its time would make one. */
export const debounced = defineWorkflow({
  id: "debounced",
  debounce: { key: (b) => `${b.run.tags?.tenant}`, ms: 200 },
  steps: [{ kind: "transform", id: "tenant", compute: (b) => b.run.tags?.tenant }],
});

export const detaches = defineWorkflow({
  id: "detaches",
  steps: [{ kind: "subworkflow", id: "sub", workflow: order, detach: true }],
});

const down = defineTool({
  id: "down",
  description: "Fails.",
  inputSchema: z.unknown(),
  execute() {
    throw new ToolError({ code: "outage", message: "it is down" });
  },
});

export const failing = defineWorkflow({
  id: "failing",
  steps: [{ kind: "tool", id: "call", tool: down, input: () => ({}) }],
});

const draw = defineTool({
  id: "draw",
  description: "Gives another value each time.",
  inputSchema: z.unknown(),
  execute: () => Math.random(),
});

export const cached = defineWorkflow({
  id: "cached",
  steps: [{ kind: "tool", id: "draw", tool: draw, input: () => ({}), cacheable: true }],
});

export const chat = defineWorkflow({
  id: "chat",
  steps: [
    {
      kind: "agent",
      id: "reply",
      adapter: "anthropic/claude-haiku-4-5",
      thread: () => "main",
      prompt: (b: any) => b.input,
    },
  ],
});

/** Appends a link for Ann to the file that the gate shows as its artifact. */
const mail = defineTool({
  id: "mail",
  description: "Sends an approval link.",
  inputSchema: z.custom<GateEvent>(),
  execute({ input: { event, run, gate } }) {
    if (event !== "opened") return;
    const link = approvalLink({ runId: run.id, step: gate.step, who: "ann", role: "finance", expiresInMs: 600_000 });
    appendFileSync(gate.artifacts as string, `${link}\n`);
  },
});

export const mailed = defineWorkflow({
  id: "mailed",
  gateHook: mail,
  steps: [{ ...review, artifacts: (b: any) => b.input }],
});
