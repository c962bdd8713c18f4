import type { AdapterKind, StoredFile } from "../../contracts/agents/adapters.js";
import type { AgentSettings } from "../../contracts/agents/settings.js";
import type { StopReason } from "../../contracts/agents/stop-reasons.js";
import type { Conversation, TurnPoint } from "../../contracts/agents/thread.js";
import type { JsonObject } from "../../contracts/json.js";
import type { AgentStep, CompactOptions } from "../../definition/kinds/agent.js";
import type { StepContext } from "../context.js";
import type { ThreadTurn } from "../threads/thread-turn.js";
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
  /** With the run's `threadScope`. */
  thread?: string;
  context?: Value;
  /** The step's `outputSchema` as JSON Schema, if it can be said so. */
  replySchema?: JsonObject;
  settings?: AgentSettings;
  toolbox: Toolbox;
  /** Absent if the conversation is never shortened. */
  compact?: CompactOptions;
  /** A retry goes on with a turn that has failed, so a call may have been made already. */
  resumed?: boolean;
  /** In an upgraded run: a digest of the step's inputs, for as long as the journal may have the model's next reply. */
  follows?: string;
  meter: CostMeter;
  /** How many tool calls the step has made, which keeps their paths apart. */
  toolCalls: number;
  /** The warnings about its settings that the step has logged. */
  warned?: Set<string>;
  /** How far a model's conversation has come, which is what its session keeps if the step fails. */
  reached?: Conversation;
  /** Present while the step holds its thread. */
  threadTurn?: ThreadTurn;
}

/** A conversation after some turn. */
export interface Session extends Conversation {
  id: string;
}

export interface Prompt {
  /** Absent if the conversation already awaits a reply. */
  text?: string;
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

export interface TurnStart {
  /** Absent for the first turn of a conversation. */
  session?: Session;
  prompt: Prompt;
  /** An earlier run has sent the prompt, and the turn goes on from here. */
  point?: TurnPoint;
}

export interface TurnRequest extends TurnStart {
  /** Counts the step's turns from 0: a re-prompt is a turn. */
  number: number;
  /** Called as each response ends, before the turn fails or goes on. The last call is recorded and logged. */
  stopped(stop: TurnStop): void;
}

/** Takes one turn to its `completed` end, or throws. */
export type TakeTurn = (agent: Agent, request: TurnRequest) => Promise<Turn>;
