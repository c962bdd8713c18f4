import { RunError } from "../../contracts/errors.js";
import { childPath, indexedPath } from "../../contracts/paths.js";
import type { StepContext } from "../context.js";
import { stopAt } from "../ended.js";
import type { Value } from "../value.js";
import type { Agent } from "./turn.js";

/** Makes one of an agent's tool calls under a path and a record of its own, such as `review/files.read[2]`. */
export async function callForAgent(
  agent: Agent,
  name: string,
  call: (ctx: StepContext) => Promise<Value>,
): Promise<Value> {
  const { records, host } = agent.ctx.execution;
  const path = childPath(agent.ctx.path, indexedPath(name, agent.toolCalls++));
  const record = records.open(path, "tool", host.now());
  try {
    const output = await call({ ...agent.ctx, path, record });
    records.close(record, "succeeded", host.now(), output.encoded);
    return output;
  } catch (thrown) {
    const stop = stopAt(path, thrown);
    if (RunError.is(stop)) record.error = { code: stop.code, message: stop.reason };
    records.close(record, RunError.is(stop) ? "failed" : "cancelled", host.now());
    throw stop;
  }
}
