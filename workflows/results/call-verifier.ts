import { RunError } from "../../contracts/errors.js";
import { childPath, indexedPath } from "../../contracts/paths.js";
import type { VerifierInput } from "../../contracts/results/witness.js";
import type { ToolRoute } from "../../contracts/steps.js";
import type { Agent } from "../agents/turn.js";
import { callTool } from "../calls/call-tool.js";
import { read } from "../calls/stored-values.js";
import { stopAt } from "../ended.js";
import { Value } from "../value.js";

/** Calls the verifier under a path and a record of its own, numbered along with the agent's tool calls. */
export async function callVerifier(agent: Agent, route: ToolRoute, input: VerifierInput): Promise<unknown> {
  const { records, host } = agent.place.execution;
  const path = childPath(agent.place.path, indexedPath(route.tool.id, agent.toolCalls++));
  const place = { ...agent.place, path, record: records.open(path, "tool", host.now()) };
  let answer: Value;
  try {
    answer = await callTool(place, { ...route, input: Value.of(input, "input"), context: agent.context });
  } catch (thrown) {
    const stop = stopAt(path, thrown);
    if (RunError.is(stop)) place.record.error = { code: stop.code, message: stop.reason };
    records.close(place.record, place.record.error ? "failed" : "cancelled", host.now());
    throw stop;
  }
  records.close(place.record, "succeeded", host.now(), answer.encoded);
  return read(place, answer);
}
