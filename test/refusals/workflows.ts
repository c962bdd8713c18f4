import { workflow } from "perdure";

const gate = { kind: "approval", id: "gate", prompt: "Go on?" } as const;

export const parked = workflow({ id: "parked" })
  .approval("gate", { prompt: "Go on?" })
  .returns((b) => b.steps.gate.note);

export const nested = {
  id: "nested",
  steps: [{ kind: "subworkflow", id: "inner", workflow: { id: "inner", steps: [gate] } }],
};

export const echo = workflow({ id: "echo" })
  .transform("same", (b) => b.input)
  .returns((b) => b.steps.same);

const wait = { kind: "suspend", id: "wait", on: ["paid"] } as const;

export const waiting = {
  id: "waiting",
  steps: [{ kind: "subworkflow", id: "inner", workflow: { id: "inner", steps: [wait] } }],
};
