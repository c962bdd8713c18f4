import { setMaxListeners } from "node:events";
import type { Driver } from "../contracts/drivers.js";
import { RunError } from "../contracts/errors.js";
import { runTool, runToolBatch, type ToolRequest, type ToolResult } from "../contracts/operations.js";
import { parse } from "../contracts/schema.js";
import { clip, listChoices } from "../contracts/text.js";
import type { Implementation } from "../contracts/tools.js";
import { decodeValue, encodeValue } from "../contracts/values.js";
import { sha256 } from "../storage/content.js";
import { putValueIfLarge } from "../storage/values.js";
import { withDeadline } from "./deadline.js";
import { type AttemptContext, FaultError, type Handler, handle, settle, toFault } from "./handler.js";
import { RemarkCollector } from "./remarks.js";

const MESSAGE_BYTES = 4_000;

export interface DriverSet {
  drivers: ReadonlyMap<string, Driver>;
  /** The drivers are newer than the workflows that call them, so one that is missing was removed by a deploy. */
  outdated?: boolean;
}

function findImplementation({ drivers, outdated }: DriverSet, request: ToolRequest, given?: Driver): Implementation {
  const driver = given ?? drivers.get(request.driver);
  const found = driver?.implementations?.find(({ tool }) => tool.id === request.tool);
  if (found !== undefined) return found;
  throw new RunError(
    "no_route",
    driver === undefined
      ? `this worker has no driver "${request.driver}" for "${request.tool}". Define drivers with defineDriver, at ` +
          `the top level of a module that the worker loads. It has: ${listChoices(drivers.keys())}.`
      : `the driver "${driver.id}" has no implementation of "${request.tool}". It has: ` +
          `${listChoices((driver.implementations ?? []).map(({ tool }) => tool.id))}.`,
    { data: outdated ? { removed: true } : undefined },
  );
}

async function attemptTool(
  drivers: DriverSet,
  request: ToolRequest,
  { signal, storage, driver }: AttemptContext,
): Promise<ToolResult> {
  const remarks = new RemarkCollector();
  try {
    const { tool, execute } = findImplementation(drivers, request, driver);
    const what = `tool "${tool.id}"`;
    const input = await parse(tool.inputSchema, decodeValue(request.input), "input", what);
    const returned = await withDeadline({ what, timeoutMs: request.timeoutMs, outer: signal }, (signal) =>
      execute({
        input,
        context: request.context === undefined ? undefined : decodeValue(request.context),
        signal,
        idempotencyKey: sha256(`${request.keySeed}\n${request.step}`).slice(0, 32),
        attempt: request.attempt,
        log: remarks.log,
        artifact: remarks.artifact,
      }),
    );
    const output = encodeValue(await parse(tool.outputSchema, returned, "output", what));
    return { output: await putValueIfLarge(storage, output), ...remarks.collected() };
  } catch (error) {
    const fault = toFault(error);
    throw new FaultError({ ...fault, message: clip(fault.message, MESSAGE_BYTES), ...remarks.collected() });
  }
}

export function toolHandlers(drivers: DriverSet): Handler[] {
  return [
    handle(runTool, (request, context) => attemptTool(drivers, request, context)),
    handle(runToolBatch, (requests, context) => {
      setMaxListeners(0, context.signal);
      return Promise.all(requests.map((request) => settle(() => attemptTool(drivers, request, context))));
    }),
  ];
}
