import { RunError } from "../../../contracts/errors.js";
import { defined, isRecord } from "../../../contracts/json.js";
import { duration, fieldProblems, flag, name, oneOf, type Rules, required, rule } from "../../../contracts/rules.js";
import { listChoices } from "../../../contracts/text.js";
import type { AcpCommand, AgentSessionHost } from "../../../definition/external-adapter.js";
import type { AgentServices } from "../adapters.js";

export interface CodingAgent extends AcpCommand {
  /** The npm package that installs it. */
  package?: string;
  /** The variable that usually holds its key. */
  keyVariable?: string;
}

const builtIn: Record<string, CodingAgent> = {
  "claude-code": {
    command: "claude-agent-acp",
    reportsCost: "process",
    package: "@agentclientprotocol/claude-agent-acp",
    keyVariable: "ANTHROPIC_API_KEY",
  },
  "gemini-cli": { command: "gemini", args: ["--acp"], package: "@google/gemini-cli", keyVariable: "GEMINI_API_KEY" },
  opencode: { command: "opencode", args: ["acp"], reportsCost: "session", package: "opencode-ai" },
};

export const codingAgents: readonly string[] = Object.keys(builtIn);

const HOST_METHODS = ["spawn", "sendPromptAndWait", "resolveByLabel"] as const;

const isHost = (value: unknown): boolean => isRecord(value) && HOST_METHODS.some((method) => method in value);

/**
 * Whether an adapter is a command or a host, and not a model. A malformed one counts, so that it gets the right error.
 */
export function isExternalAdapter(value: unknown): boolean {
  return isHost(value) || (isRecord(value) && "command" in value);
}

const isText = (value: unknown): boolean => typeof value === "string" && !value.includes("\0");

const commandRules: Rules = {
  command: required(name),
  args: rule("an array of strings", (args) => Array.isArray(args) && args.every(isText)),
  env: rule("an object of strings", (env) => isRecord(env) && Object.values(defined(env)).every(isText)),
  inheritEnv: flag,
  reportsCost: oneOf("session", "process"),
  holdMs: duration,
};

function checkedCommand(adapter: string, given: object): AcpCommand {
  // The error leaves out the value that was given, since it may be a misplaced key.
  const problems = fieldProblems(given, commandRules).map((problem) => problem.replace(/, but is .*/s, ""));
  if (problems.length === 0) return given as AcpCommand;
  throw new RunError("no_route", `the config's adapter "${adapter}": ${problems.join("; ")}`);
}

function checkedHost(adapter: string, given: AgentSessionHost): AgentSessionHost {
  const missing = HOST_METHODS.filter((method) => typeof given[method] !== "function");
  if (missing.length === 0) return given;
  throw new RunError("no_route", `the AgentSessionHost of "${adapter}" lacks the methods: ${listChoices(missing)}`);
}

export const own = <T>(table: Readonly<Record<string, T>> | undefined, key: string): T | undefined =>
  table !== undefined && Object.hasOwn(table, key) ? table[key] : undefined;

export function findAdapter(
  { agents, config }: AgentServices,
  adapter: string,
): { host: AgentSessionHost } | { agent: CodingAgent } {
  const given = agents ?? own(config.adapters, adapter);
  if (agents !== undefined || isHost(given)) return { host: checkedHost(adapter, given as AgentSessionHost) };
  const known = own(builtIn, adapter);
  if (isExternalAdapter(given)) return { agent: { ...known, ...defined(checkedCommand(adapter, given as object)) } };
  if (given === undefined && known !== undefined) return { agent: known };
  const configured = Object.keys(config.adapters ?? {}).filter((key) => isExternalAdapter(config.adapters?.[key]));
  throw new RunError(
    "no_route",
    `this worker has no coding agent or host named "${adapter}". It has: ` +
      `${listChoices(new Set([...codingAgents, ...configured]))}.`,
  );
}
