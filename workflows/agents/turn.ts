import type { AdapterKind, StoredFile } from "../../contracts/agents/adapters.js";
import type { InputMessage } from "../../contracts/agents/model-call.js";
import type { AgentSettings } from "../../contracts/agents/settings.js";
import type { StopReason } from "../../contracts/agents/stop-reasons.js";
import type { Json, JsonObject } from "../../contracts/json.js";
import type { AgentStep } from "../../definition/kinds/agent.js";
import type { StepContext } from "../context.js";
import type { Value } from "../value.js";
import type { CostMeter } from "./meter.js";
import type { Toolbox } from "./toolbox.js";

/** An agent step with its selectors evaluated. */
export interface Agent {
  ctx: StepContext;
  step: AgentStep;
  adapter: string;
  kind: AdapterKind;
  system?: string;
  /** The step's, or else the run's. */
  cwd?: string;
  context?: Value;
  /** The step's `outputSchema` as JSON Schema, if it can be said so. */
  replySchema?: JsonObject;
  settings?: AgentSettings;
  toolbox: Toolbox;
  /** Absent if the conversation is never shortened. */
  compact?: { atTokens?: number; keepTokens?: number; adapter?: string };
  /** A retry goes on with a turn that has failed, so a call may have been made already. */
  resumed?: boolean;
  meter: CostMeter;
  /** How many tool calls the step has made, which keeps their paths apart. */
  toolCalls: number;
  /** The warnings about its settings that the step has logged. */
  warned?: Set<string>;
  /** How far a model's conversation has come, which is what its session keeps if the step fails. */
  reached?: Conversation;
}

/** What has been said so far. It goes into bindings and the cache, so `state` is small, in wire form. */
export interface Conversation {
  state: Json;
  /** What a failed turn has left that is not in the transcript yet. The next call begins with it. */
  unsent?: InputMessage[];
}

/** A conversation after some turn. */
export interface Session extends Conversation {
  id: string;
}

export interface Prompt {
  text: string;
  files?: readonly StoredFile[];
}

export interface Turn {
  session: Session;
  /** The final reply, whole. */
  text: string;
}

/** How a turn's latest response ended. */
export interface TurnStop {
  reason: StopReason;
  raw?: string;
  continuations: number;
}

export interface TurnRequest {
  /** Absent for the first turn of a conversation. */
  session?: Session;
  prompt: Prompt;
  /** Counts the step's turns from 0: a re-prompt is a turn. */
  number: number;
  /** Called as each response ends, before the turn fails or goes on. The last call is recorded and logged. */
  stopped(stop: TurnStop): void;
}

/** Takes one turn to its `completed` end, or throws. */
export type TakeTurn = (agent: Agent, request: TurnRequest) => Promise<Turn>;
