import { messageOf, RunError } from "../contracts/errors.js";
import { limits } from "../contracts/limits.js";
import { inspectCall } from "../contracts/operations.js";
import { parse } from "../contracts/schema.js";
import { describeValue } from "../contracts/text.js";
import { decodeValue, encodeValue } from "../contracts/values.js";
import { mutates, type Tool } from "../definition/tool.js";
import { putValueIfLarge } from "../storage/values.js";
import { watched } from "./deadline.js";
import { type Handler, handle } from "./handler.js";
import { type DriverSet, findImplementation } from "./tools.js";

/** Returns what a tool's own `approval.when` says of a call. If a deploy has taken that away, a person is asked. */
async function verdictOf(tool: Tool, input: unknown): Promise<boolean> {
  const { id, approval } = tool;
  if (typeof approval !== "object" || approval.when === undefined) return true;
  let verdict: unknown;
  try {
    verdict = await approval.when(input, { id, mutates: mutates(tool) });
  } catch (error) {
    throw new RunError("step_failed", messageOf(error), { data: { selector: "approval.when" } });
  }
  if (typeof verdict === "boolean") return verdict;
  throw new RunError("step_failed", `"approval.when" must give true or false, but gave ${describeValue(verdict)}`);
}

/** Decides on a call's approval with the parts of its tool that the sandbox lacks. */
export function inspectCallHandler(drivers: DriverSet): Handler {
  return handle(inspectCall, (request, { driver, storage, watch }) => {
    const { tool } = findImplementation(drivers, request, driver);
    const what = `tool "${tool.id}"`;
    return watched(watch, { name: `the approval of ${what}`, timeoutMs: limits.selectorMs }, async () => {
      const input = await parse(tool.inputSchema, decodeValue(request.input), "input", what);
      if (request.ownWhen) return { verdict: await verdictOf(tool, input) };
      return { parsed: await putValueIfLarge(storage, encodeValue(input, "input")) };
    });
  });
}
