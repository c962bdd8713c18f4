import { randomUUID } from "node:crypto";
import type { AgentServices } from "../../activities/agents/adapters.js";
import { memoryLedgers } from "../../activities/agents/budget/memory-ledgers.js";
import type { Invoke } from "../../activities/handler.js";
import type { StepCache } from "../../contracts/cache.js";
import type { Envelope } from "../../contracts/envelope.js";
import { RunError } from "../../contracts/errors.js";
import type { Json } from "../../contracts/json.js";
import type { ToolRequest } from "../../contracts/operations.js";
import { anything, callable, checkOptions, hasMethods, type Rules, rule } from "../../contracts/rules.js";
import { type RunOptions, runOptionNames } from "../../contracts/run-options.js";
import { decodeValue } from "../../contracts/values.js";
import type { Driver, DriverCard } from "../../definition/driver.js";
import type { AgentSessionHost } from "../../definition/external-adapter.js";
import type { Workflow } from "../../definition/workflow.js";
import { readValue, resolveValue } from "../../storage/values.js";
import type { Run } from "../../workflows/children/protocol.js";
import { type RunContext, rootContext } from "../../workflows/context.js";
import type { Execution } from "../../workflows/execution/execution.js";
import type { LiveGate } from "../../workflows/gates/gates.js";
import { projectEnvelope } from "../../workflows/project-envelope.js";
import { runRoot } from "../../workflows/run-root.js";
import { STEP_KEY } from "../../workflows/scope.js";
import { Value } from "../../workflows/value.js";
import type { Config } from "../config.js";
import { wireHandlers } from "../handlers.js";
import { perdureVersion } from "../version.js";
import { type Clock, realClock } from "./clock.js";
import { answerByHook, type GateHooks } from "./gate-hooks.js";
import { runRoots, type SharedState } from "./host.js";
import { memorySemaphores } from "./semaphores.js";
import { runStorage } from "./storage.js";

export interface RunWorkflowArgs<Input = unknown, Output = unknown> extends GateHooks, Omit<RunOptions, "retryOf"> {
  workflow: Workflow<Input, Output>;
  input?: NoInfer<Input>;
  /** Cancels the run. */
  signal?: AbortSignal;
  /** Takes the turns of every agent step, whatever its `adapter`. */
  agents?: AgentSessionHost;
  /** Given to `spawn` of an `AgentSessionHost`. */
  workspaceSlug?: string;
  /** With `cacheKey`, turns the resume cache on. */
  cache?: StepCache;
  /** What `perdure.config.ts` would hold. */
  config?: Config;
  /** Called with each step's path. */
  onStepStart?(step: string): unknown;
  onStepComplete?(step: string, output: unknown): unknown;
}

export interface RunWorkflowResult<Output = unknown> {
  output: Output;
  bindings: { input: unknown; steps: Record<string, unknown> };
  envelope: Envelope;
}

/** What `perdure/testing` replaces. */
export interface Seams {
  clock?: Clock;
  /** Takes the place of the hooks: it is told of each gate that opens. */
  gates?(gate: LiveGate): void;
  driverFor?(routed: DriverCard, toolId: string): Driver;
  /** Is given the root, and each one that takes over from it, whose envelope and gates it may then use as a client would. */
  onRoot?(root: Execution): void;
  onDetached?: SharedState["onDetached"];
  standIn?: AgentServices["standIn"];
  /** Wraps every operation. */
  intercept?(invoke: Invoke): Invoke;
}

const argumentRules: Rules = {
  ...Object.fromEntries(
    ["workflow", "input", "workspaceSlug", "config", ...runOptionNames].map((key) => [key, anything]),
  ),
  ...Object.fromEntries(["approve", "resume", "onStepStart", "onStepComplete"].map((key) => [key, callable])),
  signal: rule("an AbortSignal", (value) => value instanceof AbortSignal),
  agents: rule("an AgentSessionHost, with spawn and sendPromptAndWait", hasMethods("spawn", "sendPromptAndWait")),
  cache: rule("an object with get and set", hasMethods("get", "set")),
};

/** Runs a workflow in this process, with no server and no durability. A run that fails throws a `RunError`. */
export function runWorkflow<Input, Output>(args: RunWorkflowArgs<Input, Output>): Promise<RunWorkflowResult<Output>> {
  return runInProcess(args, {});
}

export async function runInProcess<Input, Output>(
  args: RunWorkflowArgs<Input, Output>,
  seams: Seams,
): Promise<RunWorkflowResult<Output>> {
  checkOptions("runWorkflow's arguments", args, argumentRules);
  const { workflow = null as never, signal, cache, cacheKey } = args;

  const id = randomUUID();

  const closed = new AbortController();
  const shared = createSharedState({ ...args, workflow }, seams, closed.signal);
  const run: Run = {
    id,
    workflow: workflow?.id,
    startedAt: new Date(shared.clock.now()).toISOString(),
    options: {},
    environment: { searchAttributes: false, perdureVersion },
    keySeed: id,
  };

  let ctx!: RunContext;
  const cancel = (): void => {
    ctx.execution.setCancelReason(signal?.reason);
    ctx.execution.cancel();
  };
  signal?.addEventListener("abort", cancel);
  const options = {
    ...Object.fromEntries(runOptionNames.map((name) => [name, args[name]])),
    cacheKey: cache && cacheKey,
  };
  const execution = await runRoots(shared, run, (root, position) => {
    ctx = rootContext(root);
    seams.onRoot?.(root);
    if (signal?.aborted) cancel();
    return runRoot(root, { input: () => Value.of(args.input, "input"), options, known: [], position }, ctx);
  });
  signal?.removeEventListener("abort", cancel);
  closed.abort();

  const envelope = projectEnvelope(execution);
  const { outputs } = envelope;
  // The storage goes with the run, so the envelope must not refer to it.
  if ("result" in outputs) outputs.result = await resolveValue(shared.storage, outputs.result as Json);
  if (envelope.status !== "succeeded") {
    const why = envelope.status === "skipped" ? "a later run goes on in this one's place" : "the run was cancelled";
    const error = execution.lifecycle.ending?.error ?? new RunError(envelope.status, why);
    throw Object.assign(error, { envelope });
  }
  const bound = (key: string): Promise<unknown> => readValue(shared.storage, ctx.scope.get(key)?.encoded.wire ?? null);
  const steps = await Promise.all(ctx.scope.stepIds().map(async (step) => [step, await bound(STEP_KEY + step)]));
  return {
    output: decodeValue(outputs.result as Json) as Output,
    bindings: { input: await bound("input"), steps: Object.fromEntries(steps) },
    envelope,
  };
}

function createSharedState(args: RunWorkflowArgs, seams: Seams, closed: AbortSignal): SharedState {
  const { onStepStart, onStepComplete, cache, agents, workspaceSlug, config = {} } = args;
  const { clock = realClock, standIn, intercept = (invoke) => invoke } = seams;
  const storage = runStorage(config.storage);
  const executions = new Map<string, Execution>();
  const ledgers = memoryLedgers(storage, clock);
  const semaphores = memorySemaphores(config.storage, clock, (id, message) => executions.get(id)?.receive(message));
  const invoke = intercept(
    wireHandlers({ closed, drivers: new Map(), ledgers, semaphores, config, cache, agents, standIn, workspaceSlug }),
  );
  return {
    workflow: args.workflow,
    clock,
    storage,
    executions,
    onDetached: seams.onDetached,
    invokerFor(routed, request) {
      if (routed === undefined) return invoke;
      const driver = seams.driverFor?.(routed, (request as ToolRequest).tool) ?? (routed as Driver);
      return (invocation, context) => invoke(invocation, { ...context, driver });
    },
    observer: {
      gateOpened: seams.gates ?? ((gate) => void answerByHook(gate, args, storage).catch(gate.fail)),
      stepStarted: onStepStart && (async ({ path }) => void (await onStepStart(path))),
      stepSucceeded:
        onStepComplete &&
        (async ({ path }, { encoded }) => void (await onStepComplete(path, await readValue(storage, encoded.wire)))),
    },
  };
}
