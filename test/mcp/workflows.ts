import { defineWorkflow } from "perdure";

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

export const long = defineWorkflow({
  id: "long",
  steps: [{ kind: "transform", id: "make", compute: (b) => "ab".repeat(b.input as number) }],
});
