import type { ModelFault, ModelRequest } from "../../../contracts/agents/model-call.js";
import type { StopReason } from "../../../contracts/agents/stop-reasons.js";
import type { Spend } from "../../../contracts/spend.js";
import type { OnText } from "./answer-text.js";

/** Names one attempt at a model call. A later attempt at the same generation supersedes it. */
export type CallName = Pick<ModelRequest, "run" | "step" | "adapter" | "turn" | "generation" | "attempt">;

export interface CallStart extends CallName {
  /** The provider's own names. */
  provider: string;
  model: string;
  /** This call replaces the text of the previous generation, which was cut off and is being generated again. */
  replaces: boolean;
  thread?: string;
}

export type CallEnd = { spend: Spend } & ({ reason?: StopReason; raw?: string } | { fault: ModelFault });

/** Is called just before a model call is sent, and then follows its reply and its end. It must not throw. */
export type ModelObserver = (call: CallStart) => {
  text: OnText;
  reasoning(delta: string): void;
  end(end: CallEnd): void;
};
