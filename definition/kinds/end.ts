import { callable, either, name, object, required, text } from "../../contracts/rules.js";
import type { Selector, StepBase } from "../step.js";
import { type Kind, LIGHT } from "./kind.js";

export interface EndStep extends StepBase {
  kind: "end";
  /** The workflow's output, in place of its own `output`. Default: `undefined`. */
  output?: Selector;
  error?: { code: string; message: string | Selector<string> };
}

export const endKind: Kind<EndStep> = {
  rules: { output: callable, error: object({ code: required(name), message: required(either(text, callable)) }) },
  conflict: ({ output, error }) =>
    output !== undefined && error !== undefined ? 'give "output" or "error", not both' : undefined,
  lists: () => [],
  weight: () => LIGHT,
  shape: "end",
  label: ({ error }) => error && String(error.code),
};
