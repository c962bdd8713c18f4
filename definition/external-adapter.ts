import type { AwaitingPolicy } from "../contracts/agents/external-turn.js";

/** Runs agent sessions of your own. Perdure calls it on the Node side, so it may do anything. */
export interface AgentSessionHost {
  /** Starts a session, and returns its id. */
  spawn(adapter: string, opts: { cwd?: string; workspaceSlug?: string; stepId?: string }): Promise<string>;
  sendPromptAndWait(sessionId: string, prompt: string): Promise<void>;
  /** The session that was spawned with this `stepId`, if the host still has it. */
  resolveByLabel(stepId: string): string | undefined;
  /** Called after each prompt. If the session is waiting for input, apply the policy; else return. */
  onAwaitingInput?(sessionId: string, policy: AwaitingPolicy): Promise<void>;
  /** Required for `outputSchema`. */
  readFinalMessage?(sessionId: string): Promise<string>;
  /** What the session has cost since it was spawned. Required under a cap, unless the config gives a price. */
  readCostUsd?(sessionId: string): Promise<number>;
}

/** A program that speaks the Agent Client Protocol on its standard input and output. */
export interface AcpCommand {
  /** A name on `PATH`, or a path from the worker's folder. No shell reads it. */
  command: string;
  args?: readonly string[];
  /** Added to the worker's environment. `undefined` takes a variable away. */
  env?: Readonly<Record<string, string | undefined>>;
  /** With `false`, the program gets `PATH` and `env` alone. */
  inheritEnv?: boolean;
  /** The agent reports a running total: of the whole session, or of what its present process has spent. */
  reportsCost?: "session" | "process";
  /** How long its process waits at a gate. After that, the answer goes to a reloaded session. Default: 15 minutes. */
  holdMs?: number;
}

export type ExternalAdapter = AcpCommand | AgentSessionHost;
