import type { PendingGate } from "../../contracts/gates.js";

/** The label of the timer that runs while a gate is open. */
export const gateLabel = ({ step, kind }: PendingGate): string =>
  `${step}: awaits ${kind === "approval" ? "approval" : "an event"}`;
