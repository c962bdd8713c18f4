import { setTimeout } from "node:timers/promises";
import { PROTOCOL_VERSION, RequestError } from "@agentclientprotocol/sdk";
import type { ExternalTurnRequest } from "../../../contracts/agents/external-turn.js";
import { messageOf, RunError } from "../../../contracts/errors.js";
import { clip } from "../../../contracts/text.js";
import type { AcpClient } from "./acp-client.js";
import type { TurnUsage } from "./turn-usage.js";

/** A program that does not speak ACP may well wait for ever. */
const INITIALIZE_TIMEOUT_MS = 60_000;

export const AUTH_REQUIRED = -32000;

/** Agents tend to say "Internal error", and put the cause in the data. */
export function describeError(error: unknown): string {
  const data = error instanceof RequestError ? error.data : undefined;
  return messageOf(error) + (data === undefined || data === null ? "" : ` ${JSON.stringify(data)}`);
}

async function initialize(acp: AcpClient, adapter: string): Promise<void> {
  // Perdure offers the agent no file system and no terminal, so it uses its own.
  const response = await Promise.race([
    acp.connection.agent.request("initialize", { protocolVersion: PROTOCOL_VERSION, clientCapabilities: {} }),
    setTimeout(INITIALIZE_TIMEOUT_MS, undefined, { ref: false }),
  ]);
  if (response?.protocolVersion !== PROTOCOL_VERSION) {
    const said =
      response === undefined ? `said nothing for ${INITIALIZE_TIMEOUT_MS / 1000} s` : "answered with another version";
    throw new RunError(
      "no_route",
      `"${adapter}" must speak version ${PROTOCOL_VERSION} of the Agent Client Protocol, but ${said}. Check its args.`,
    );
  }
  acp.capabilities = response.agentCapabilities ?? {};
}

/** Loads a session. Returns why it could not be loaded, or `undefined` if it was. */
async function load(acp: AcpClient, sessionId: string, cwd: string): Promise<string | undefined> {
  if (!acp.capabilities.loadSession) return "it cannot load sessions";
  try {
    await acp.connection.agent.request("session/load", { sessionId, cwd, mcpServers: [] });
    return undefined;
  } catch (error) {
    if (!(error instanceof RequestError) || error.code === AUTH_REQUIRED) throw error;
    return clip(acp.redactor.maskError(describeError(error)), 500);
  }
}

/** Loads the turn's session into a new process, or starts one. */
export async function openSession(
  acp: AcpClient,
  { adapter, continues }: ExternalTurnRequest,
  { turnUsage, cwd }: { turnUsage: TurnUsage; cwd: string },
): Promise<string> {
  await initialize(acp, adapter);
  const { sessionId, begun } = turnUsage.progress;
  if (sessionId !== undefined) {
    const problem = await load(acp, sessionId, cwd);
    if (problem === undefined) return sessionId;
    // Agents do not save a session in which nothing has happened, so such a session is simply started again.
    if (begun || continues !== undefined) {
      throw new RunError(
        "session_lost",
        `"${adapter}" no longer has the session ${sessionId}: ${problem}. Every worker that runs this step needs the ` +
          "agent's own state and the step's cwd, on one machine or a shared disk.",
      );
    }
  }
  const created = await acp.connection.agent.request("session/new", { cwd, mcpServers: [] });
  if (typeof created?.sessionId !== "string") throw new Error("it gave the new session no id");
  await turnUsage.save({ sessionId: created.sessionId, reported: 0 });
  return created.sessionId;
}
