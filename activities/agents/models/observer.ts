import type { ModelFault, ModelRequest } from "../../../contracts/agents/model-call.js";
import type { StopReason } from "../../../contracts/agents/stop-reasons.js";
import type { Spend } from "../../../contracts/spend.js";

/** Names one attempt at a model call. A later attempt at the same generation supersedes it. */
export type CallName = Pick<ModelRequest, "run" | "step" | "adapter" | "turn" | "generation" | "attempt">;

export interface CallStart extends CallName {
  /** The provider's own names. */
  provider: string;
  model: string;
  /** The text of the generation before this one is void: it was cut off, and is being generated again. */
  replaces: boolean;
}

export type CallEnd = { spend: Spend } & ({ reason?: StopReason; raw?: string } | { fault: ModelFault });

/** Watches the model calls of a worker, as each is about to be sent. It must not throw. */
export type ModelObserver = (call: CallStart) => { text?(delta: string): void; end?(end: CallEnd): void };
