import { defineWorkflow } from "perdure";
import { z } from "zod/v3";

// Anything that reached stdout would break the protocol.
console.log("a workflow file that prints");

export const gated = defineWorkflow({
  id: "gated",
  steps: [
    { kind: "approval", id: "sign-off", prompt: "Ship it?" },
    { kind: "suspend", id: "wait", on: ["paid"] },
  ],
  output: (b) => b.steps,
});

export const dueDate = defineWorkflow({
  id: "due-date",
  steps: [
    { kind: "approval", id: "agree", prompt: "When?", value: () => new Date(0), valueSchema: z.date() },
    { kind: "suspend", id: "wait", on: ["paid"], payloadSchema: z.set(z.bigint()) },
  ],
  output: (b) => b.steps,
});

export const long = defineWorkflow({
  id: "long",
  steps: [{ kind: "transform", id: "make", compute: (b) => "ab".repeat(b.input as number) }],
});

export const dated = defineWorkflow({
  id: "dated",
  inputSchema: z.object({ day: z.date() }),
  steps: [{ kind: "transform", id: "year", compute: (b) => (b.input as { day: Date }).day.getUTCFullYear() }],
});
