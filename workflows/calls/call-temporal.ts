import { RunError } from "../../contracts/errors.js";
import { limits } from "../../contracts/limits.js";
import type { AttemptResult, ToolResult } from "../../contracts/operations.js";
import { parse } from "../../contracts/schema.js";
import { runPlainCall, type TemporalTarget } from "../../contracts/temporal-target.js";
import { byteLength, digest } from "../../contracts/text.js";
import type { DriverCard } from "../../definition/driver.js";
import type { Tool } from "../../definition/tool.js";
import type { ToolRoute } from "../../definition/tool-route.js";
import { childId } from "../children/run-child.js";
import type { RunContext } from "../context.js";
import { limitedSchema } from "../evaluate.js";
import { Value } from "../value.js";
import { read } from "./stored-values.js";

/** Leaves room for what a codec adds. */
const MOST_BYTES = limits.inlineBytes - 1024;

/**
 * Returns the Temporal activity or workflow that the driver calls, if any. An in-process run has no namespace; there
 * the call goes to the driver's function, which fails with the reason.
 */
export function temporalTargetOf(
  { execution }: RunContext,
  driver: DriverCard,
  tool: Tool,
): TemporalTarget | undefined {
  if (execution.host.replay.namespace === undefined) return undefined;
  return driver.implements.find((entry) => entry.tool === tool.id)?.temporal;
}

/**
 * Makes one attempt at a team's own activity or workflow. No Perdure code runs there, so the schemas are checked here.
 */
export async function callTemporal(
  ctx: RunContext,
  call: { tool: Tool; target: TemporalTarget; input: Value; keySeed: string; attempt: number; timeoutMs: number },
): Promise<AttemptResult<ToolResult>> {
  const { execution, path, cancellation } = ctx;
  const { tool, target, attempt, timeoutMs } = call;
  const what = `tool "${tool.id}"`;
  const input = await parse(
    limitedSchema(ctx, "inputSchema", tool.inputSchema),
    await read(ctx, call.input),
    "input",
    what,
  );
  const args = target.args?.map((field) => (input as Record<string, unknown> | undefined)?.[field]) ?? [input];

  let bytes: number;
  try {
    bytes = byteLength(JSON.stringify(args));
  } catch {
    throw new RunError("input_invalid", `${what} calls plain Temporal code, so its input must be plain JSON`);
  }
  if (bytes > MOST_BYTES) {
    throw new RunError(
      "limit_exceeded",
      `the input of ${what} is ${bytes} bytes. Over ${MOST_BYTES} it would go to Perdure's storage, which a plain ` +
        "worker cannot read: pass a key or a URL instead.",
    );
  }
  // An activity's id is the same for every attempt, so it serves as an idempotency key. A child's is the same on
  // replay, which is what keeps it from starting twice.
  const id =
    target.activity === undefined
      ? childId(ctx, attempt === 1 ? path : `${path}#${attempt}`)
      : `${digest(call.keySeed)}${digest(path)}`;
  const reply = await execution.host.call(runPlainCall, { target, id, args, timeoutMs }, { path, cancellation, bytes });
  if (!("result" in reply)) return reply;
  const output = await parse(limitedSchema(ctx, "outputSchema", tool.outputSchema), reply.result, "output", what);
  return { result: { output: Value.of(output).encoded } };
}

/**
 * Whether a candidate calls Temporal code. A retry cannot recognise such a call in history, so it needs a journal note.
 */
export function mayCallTemporal({ tool, candidates }: ToolRoute): boolean {
  return candidates.some((driver) => driver.implements.some((entry) => entry.tool === tool.id && entry.temporal));
}
