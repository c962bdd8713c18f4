import { callable, duration, either, listOf, name, required, schema } from "../../contracts/rules.js";
import type { Schema } from "../../contracts/schema.js";
import type { Selector, StepBase } from "../step.js";
import type { Kind } from "./kind.js";
import { within } from "./labels.js";

export interface SuspendStep extends StepBase {
  kind: "suspend";
  on: readonly string[];
  key?: Selector<string | number>;
  timeoutMs?: number | Selector<number>;
  payloadSchema?: Schema;
  output?(received: { event: string; payload: unknown }): unknown;
}

export const suspendKind: Kind<SuspendStep> = {
  rules: {
    on: required(listOf(name, 1)),
    key: callable,
    timeoutMs: either(duration, callable),
    payloadSchema: schema,
    output: callable,
  },
  lists: () => [],
  gates: ["suspend"],
  weight: () => 4,
  shape: "gate",
  label: ({ on, timeoutMs }) => within(on, timeoutMs),
};
