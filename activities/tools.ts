import { setMaxListeners } from "node:events";
import { messageOf, RunError } from "../contracts/errors.js";
import { findKeyedLimit, type KeyedLimit } from "../contracts/limiter.js";
import { limits } from "../contracts/limits.js";
import { runTool, runToolBatch, type ToolRequest, type ToolResult } from "../contracts/operations.js";
import { parse } from "../contracts/schema.js";
import { clip, keyProblem, listChoices } from "../contracts/text.js";
import { decodeValue, encodeValue } from "../contracts/values.js";
import type { Driver } from "../definition/driver.js";
import { type Implementation, listedTool, mutates } from "../definition/tool.js";
import { sha256 } from "../storage/content.js";
import { putValueIfLarge } from "../storage/values.js";
import { Attachments } from "./attachments.js";
import { CallLogger } from "./call-logger.js";
import { watched, withDeadline } from "./deadline.js";
import { type AttemptContext, FaultError, type Handler, handle, settle, toFault } from "./handler.js";
import { withHookEvent } from "./hook-event.js";
import { awaitTurn } from "./limits/keyed-rate.js";
import { findLimit, type Limit, type LimitsConfig, withinLimit } from "./limits/limit.js";

const MESSAGE_BYTES = 4_000;

export interface DriverSet {
  drivers: ReadonlyMap<string, Driver>;
  /** The drivers are newer than the workflows that call them, so one that is missing was removed by a deploy. */
  outdated?: boolean;
  config?: LimitsConfig;
}

type Sought = Pick<ToolRequest, "tool" | "driver" | "listed">;

function listedImplementation(driver: Driver | undefined, { tool, listed }: Sought): Implementation | undefined {
  const server = driver?.["~server"];
  return server && listed && { tool: listedTool(tool, listed), execute: (call) => server.call(listed.name, call) };
}

export function findImplementation({ drivers, outdated }: DriverSet, request: Sought, given?: Driver): Implementation {
  const driver = given ?? drivers.get(request.driver);
  const found =
    listedImplementation(driver, request) ?? driver?.implementations?.find(({ tool }) => tool.id === request.tool);
  if (found !== undefined) return found;
  throw new RunError(
    "no_route",
    driver === undefined
      ? `this worker has no driver "${request.driver}" for "${request.tool}". Call defineDriver and defineTool at ` +
          `the top level of a module that the worker loads. It has: ${listChoices(drivers.keys())}.`
      : `the driver "${driver.id}" has no implementation of "${request.tool}". It has: ` +
          `${listChoices((driver.implementations ?? []).map(({ tool }) => tool.id))}.`,
    { data: outdated ? { removed: true } : undefined },
  );
}

/** The calls of a batch have one tool, and share one limit even if their drivers disagree: all wait, or none does. */
function limitOf({ drivers, config }: DriverSet, requests: ToolRequest[], given?: Driver): Limit | undefined {
  const id = requests[0]?.tool ?? "";
  const own = [...new Set(requests.map((request) => given ?? drivers.get(request.driver)))]
    .flatMap((driver) => driver?.implementations ?? [])
    .find(({ tool }) => tool.id === id && tool.limits !== undefined);
  const { key, ...forAll } = own?.tool.limits ?? {};
  // A run from before the tool had a key takes no permit for one, so all such calls share one limit.
  return findLimit(id, config, key && requests.every(({ permit }) => permit) ? undefined : forAll);
}

async function keyedLimitOf(
  drivers: DriverSet,
  request: Pick<ToolRequest, "tool" | "driver" | "input">,
  { driver, watch }: AttemptContext,
): Promise<KeyedLimit | null> {
  const { tool } = findImplementation(drivers, request, driver);
  const { key: keyOf, ...own } = tool.limits ?? {};
  const isReplaced = Object.hasOwn(drivers.config?.limits ?? {}, tool.id);
  if (keyOf === undefined || isReplaced || findLimit(tool.id, undefined, own) === undefined) return null;
  const what = `tool "${tool.id}"`;
  const key = await watched(watch, { name: `"limits.key" of ${what}`, timeoutMs: limits.selectorMs }, async () => {
    const input = await parse(tool.inputSchema, decodeValue(request.input), "input", what);
    try {
      return keyOf(input);
    } catch (error) {
      throw new RunError("step_failed", `"limits.key" of ${what} threw: ${messageOf(error)}`);
    }
  });
  const problem = keyProblem(`"limits.key" of ${what}`, key);
  if (problem !== undefined) throw new RunError("input_invalid", problem);
  return { tool: tool.id, key, limits: own };
}

/** Makes one attempt at a call, with the tool's schemas, its timeout and its limit. */
async function attemptTool(
  drivers: DriverSet,
  request: ToolRequest,
  context: AttemptContext,
  limit: Limit | undefined,
): Promise<ToolResult> {
  const { signal, storage, driver, watch } = context;
  const logger = new CallLogger();
  const attachments = new Attachments();
  try {
    const { tool, execute } = findImplementation(drivers, request, driver);
    const what = `tool "${tool.id}"`;
    const { timeoutMs } = request;
    const checked = (role: "input" | "output", value: unknown): Promise<unknown> =>
      watched(watch, { name: `the ${role} schema of ${what}`, timeoutMs }, () =>
        parse(tool[`${role}Schema`], value, role, what),
      );
    const input = await checked("input", decodeValue(request.input));
    const call = (): Promise<unknown> =>
      withDeadline({ what, driver: request.driver, timeoutMs, outer: signal, watch }, (signal) =>
        execute({
          input,
          context: request.context === undefined ? undefined : decodeValue(request.context),
          signal,
          idempotencyKey: sha256(`${request.keySeed}\n${request.step}`).slice(0, 32),
          attempt: request.attempt,
          log: logger.log,
          artifact: logger.artifact,
          attach: attachments.attach,
        }),
      );
    if (request.permit !== undefined) await awaitTurn(request.permit, context);
    const returned = await withinLimit(limit, context, () => withHookEvent(request, call), mutates(tool));
    const output = encodeValue(await checked("output", returned));
    const files = request.forModel && (await attachments.store(storage));
    return { output: await putValueIfLarge(storage, output), ...(files && { files }), ...logger.collected() };
  } catch (error) {
    const fault = toFault(error);
    throw new FaultError({ ...fault, message: clip(fault.message, MESSAGE_BYTES), ...logger.collected() });
  }
}

export async function callTool(drivers: DriverSet, request: ToolRequest, context: AttemptContext): Promise<ToolResult> {
  return attemptTool(drivers, request, context, limitOf(drivers, [request], context.driver));
}

export function toolHandlers(drivers: DriverSet): Handler[] {
  return [
    handle(findKeyedLimit, (request, context) => keyedLimitOf(drivers, request, context)),
    handle(runTool, (request, context) => callTool(drivers, request, context)),
    handle(runToolBatch, (requests, context) => {
      setMaxListeners(0, context.signal);
      const limit = limitOf(drivers, requests, context.driver);
      return Promise.all(requests.map((request) => settle(() => attemptTool(drivers, request, context, limit))));
    }),
  ];
}
