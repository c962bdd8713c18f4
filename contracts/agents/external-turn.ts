import type { Json, JsonObject } from "../json.js";
import { operation } from "../operations.js";
import type { Spend } from "../spend.js";
import type { Encoded } from "../values.js";
import type { StoredFile } from "./adapters.js";

/** What answers an agent that stops to ask for permission. */
export interface AwaitingPolicy {
  awaiting: "auto-allow" | "escalate" | "fail";
}

/** How far a turn has come, over all its attempts. */
export interface TurnProgress {
  sessionId?: string;
  /** The agent has had the prompt, and may have acted on it. */
  begun?: boolean;
  /** The agent's latest running total, in billionths of a dollar. */
  reported?: number;
  spend: Spend;
}

/** A permission request that waits for a person. */
export interface PermissionRequest {
  /** Names this one request, in the process that made it. */
  id: string;
  /** A hash of all that is shown, by which the same request is known in a reloaded session. */
  fingerprint: string;
  title: string;
  details: Encoded;
}

export interface PermissionAnswer extends Omit<PermissionRequest, "details"> {
  approved: boolean;
}

export interface ExternalTurnRequest {
  /** Names the turn in storage. */
  turn: string;
  /** The step's path, and which of its turns this is, from 0. */
  of?: { step: string; turn: number };
  adapter: string;
  /** The id of the step that began the conversation. */
  label: string;
  /** The turn goes on with the session of an earlier step, or of an earlier turn of this step. */
  continues?: "step" | "turn";
  cwd?: string;
  /** A string, or a reference to one. */
  prompt: Json;
  system?: string;
  files?: readonly StoredFile[];
  /** The reply will be parsed. `replySchema` says how, if JSON Schema can. */
  structured: boolean;
  replySchema?: JsonObject;
  policy: AwaitingPolicy;
  capped: boolean;
  timeoutMs: number;
  /** How much of the timeout the turn used before its last gate. */
  workedMs: number;
  progress: TurnProgress;
  answered?: PermissionAnswer;
  /** The fingerprints of the requests that were rejected in this turn. */
  denied: readonly string[];
  /** If another worker holds the process that asked, end that and reload the session here. */
  takeOver: boolean;
}

/** The result of one activity of a turn, which runs until the turn ends or the agent asks for permission. */
export type TurnResult = { progress: TurnProgress; workedMs: number } & (
  | { type: "ended"; text: Encoded; stopReason?: string }
  | { type: "asked"; ask: PermissionRequest }
);

export const runExternalTurn = operation<ExternalTurnRequest, TurnResult | { type: "elsewhere" }>("perdure.turn");

/** Ends the process that waits at the turn's gate, wherever it is. Returns what the turn's attempts had noted. */
export const abandonExternalTurn = operation<{ turn: string }, { progress?: TurnProgress }>("perdure.abandon");
