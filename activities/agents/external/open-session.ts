import { setTimeout } from "node:timers/promises";
import { PROTOCOL_VERSION, RequestError } from "@agentclientprotocol/sdk";
import type { ExternalTurnRequest } from "../../../contracts/agents/external-turn.js";
import { messageOf, RunError } from "../../../contracts/errors.js";
import { clip } from "../../../contracts/text.js";
import type { LiveAgent } from "./live-agent.js";
import type { TurnUsage } from "./turn-usage.js";

/** A program that does not speak ACP may well wait for ever. */
const GREETING_MS = 60_000;

export const AUTH_REQUIRED = -32000;

/** Agents tend to say "Internal error", and put the cause in the data. */
export function describeError(error: unknown): string {
  const data = error instanceof RequestError ? error.data : undefined;
  return messageOf(error) + (data === undefined || data === null ? "" : ` ${JSON.stringify(data)}`);
}

async function greet(live: LiveAgent, adapter: string): Promise<void> {
  // With no file system and no terminal on offer, the agent uses its own.
  const greeting = await Promise.race([
    live.connection.agent.request("initialize", { protocolVersion: PROTOCOL_VERSION, clientCapabilities: {} }),
    setTimeout(GREETING_MS, undefined, { ref: false }),
  ]);
  if (greeting?.protocolVersion !== PROTOCOL_VERSION) {
    const said = greeting === undefined ? `said nothing for ${GREETING_MS / 1000} s` : "answered with another version";
    throw new RunError(
      "no_route",
      `"${adapter}" must speak version ${PROTOCOL_VERSION} of the Agent Client Protocol, but ${said}. Check its args.`,
    );
  }
  live.abilities = greeting.agentCapabilities ?? {};
}

/** Gives why the session could not be loaded, or `undefined` if it was. */
async function load(live: LiveAgent, sessionId: string, cwd: string): Promise<string | undefined> {
  if (!live.abilities.loadSession) return "it cannot load sessions";
  try {
    await live.connection.agent.request("session/load", { sessionId, cwd, mcpServers: [] });
    return undefined;
  } catch (error) {
    if (!(error instanceof RequestError) || error.code === AUTH_REQUIRED) throw error;
    return clip(live.redactor.maskError(describeError(error)), 500);
  }
}

/** Loads the turn's session into a new process, or starts one. */
export async function openSession(
  live: LiveAgent,
  { adapter, continues }: ExternalTurnRequest,
  { tally, cwd }: { tally: TurnUsage; cwd: string },
): Promise<string> {
  await greet(live, adapter);
  const { sessionId, begun } = tally.progress;
  if (sessionId !== undefined) {
    const problem = await load(live, sessionId, cwd);
    if (problem === undefined) return sessionId;
    // Agents do not save a session in which nothing has happened, and nothing is lost with one.
    if (begun || continues !== undefined) {
      throw new RunError(
        "session_lost",
        `"${adapter}" no longer has the session ${sessionId}: ${problem}. Every worker that runs this step needs the ` +
          "agent's own state and the step's cwd, on one machine or a shared disk.",
      );
    }
  }
  const created = await live.connection.agent.request("session/new", { cwd, mcpServers: [] });
  if (typeof created?.sessionId !== "string") throw new Error("it gave the new session no id");
  await tally.note({ sessionId: created.sessionId, reported: 0 });
  return created.sessionId;
}
