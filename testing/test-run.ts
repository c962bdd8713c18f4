import { AgentLog } from "../client/transcripts/agent-log.js";
import { transcriptsIn } from "../client/transcripts/from-log.js";
import type { Transcript } from "../client/transcripts/transcript.js";
import type { Envelope } from "../contracts/envelope.js";
import { RunError } from "../contracts/errors.js";
import { amount, fieldProblems, object, required } from "../contracts/rules.js";
import type { SchemaOutput } from "../contracts/schema.js";
import { describeValue } from "../contracts/text.js";
import type { Driver } from "../definition/driver.js";
import type { Implementation, Tool, ToolCall } from "../definition/tool.js";
import type { Workflow } from "../definition/workflow.js";
import { memoryStorage } from "../storage/memory-storage.js";
import { readValue } from "../storage/values.js";
import { type RunWorkflowArgs, runInProcess, type Seams } from "../worker/in-process/run-workflow.js";
import { VirtualClock } from "../worker/in-process/virtual-clock.js";
import type { Execution } from "../workflows/execution/execution.js";
import { projectEnvelope } from "../workflows/project-envelope.js";
import { type GateScript, ScriptedGates, type SeenGate } from "./scripted-gates.js";
import type { ScriptedRequest } from "./scripted-model/script.js";
import { type ModelScript, StandIn } from "./scripted-model/stand-in.js";
import { storeOf, type TestThreads, testThreads } from "./test-threads.js";

export interface TestRunOptions<Input> extends Omit<RunWorkflowArgs<Input>, "workflow" | "approve" | "resume"> {
  /** Each is made by `implementTool`, and takes its tool's calls in place of any driver. */
  stubs?: readonly Implementation[];
  /** By a gate's path, by its path with `[*]` for each index, or by its step's id. The first of those wins. */
  gates?: Readonly<Record<string, GateScript>>;
  /** Answers for every model, whatever its adapter, with no endpoint and no key. */
  model?: ModelScript;
  /** Where threads are kept, in place of the config's storage. Default: new ones, from `testThreads()`. */
  threads?: TestThreads;
  /** When the run starts. Default: the real time. */
  now?: Date;
  /** Cancels the run, and those that it has detached, after this much virtual time. */
  cancelAfterMs?: number;
  /** Pauses the run from one virtual time until another, or until it is cancelled. */
  pause?: { afterMs: number; untilMs?: number };
}

export interface TestRun<Output> {
  /** Reading it throws the run's error, if there is one. */
  readonly output: Output;
  /** Why the run failed, or was cancelled. */
  error?: RunError;
  envelope: Envelope;
  /** The envelopes of the runs that it has detached, at any depth. They have run to their ends, and their calls are in `calls`. */
  detached: Envelope[];
  /** In virtual time. */
  elapsedMs: number;
  /** Every attempt that reached a stub or a driver, in order. `atMs` counts from the run's start. */
  calls: { tool: string; input: unknown; attempt: number; atMs: number }[];
  /** The inputs of those calls that went to one tool. */
  callsTo<T extends Tool>(tool: T): SchemaOutput<T["inputSchema"]>[];
  /** Every gate that opened, in order. */
  gates: SeenGate[];
  /** Every request that reached the `model` script, in order. */
  requests: readonly ScriptedRequest[];
  /** By the path of each agent step: what `client.transcript` would give. */
  transcripts: Record<string, Transcript>;
  /** The threads as the run has left them. Give them to another run, to go on with a chat. */
  threads: TestThreads;
}

/** Runs a workflow in this process, on virtual time. It resolves however the run ends, and rejects for a wrong test. */
export async function testRun<Input, Output>(
  workflow: Workflow<Input, Output>,
  options: TestRunOptions<NoInfer<Input>> = {},
): Promise<TestRun<Output>> {
  const {
    stubs = [],
    gates: scripts = {},
    model,
    threads = testThreads(),
    now = new Date(),
    cancelAfterMs,
    pause,
    ...args
  } = options;
  checkOptions({ stubs, threads, now, cancelAfterMs, pause, ...args });
  const start = now.getTime();
  const clock = new VirtualClock(start);
  // The first operation replaces this with the run's own storage. Nothing is stored before then.
  let storage = memoryStorage();
  const gates = new ScriptedGates(scripts, clock, (wire) => readValue(storage, wire));
  const calls: TestRun<Output>["calls"] = [];
  const mistakes: unknown[] = [];
  const launched: Parameters<NonNullable<Seams["onDetached"]>>[0][] = [];
  let root: Execution | undefined;
  let cancelsAll = false;
  const cancelAll = (): void => {
    cancelsAll = true;
    root?.cancel();
    for (const each of launched) each.cancel();
  };
  // Failing a gate or a call alone would let the workflow's own `catch` go on as if the test were right.
  const abandon = (mistake: unknown): void => {
    mistakes.push(mistake);
    cancelAll();
  };
  const config = { ...args.config, storage: storeOf(threads) };
  const standIn = model === undefined ? undefined : new StandIn(model, config, abandon);
  const log = new AgentLog();

  const seams: Seams = {
    clock,
    onRoot(latest) {
      if (root === undefined && pause?.afterMs === 0) latest.pause.set(true);
      root = latest;
    },
    onDetached(run) {
      launched.push(run);
      // A chain of runs that each detach the next must end too.
      if (cancelsAll) run.cancel();
    },
    standIn: standIn && ((adapter) => standIn.modelFor(adapter)),
    intercept: (invoke) => (invocation, context) =>
      clock.hold(async () => {
        storage = context.storage;
        log.began(invocation);
        const reply = await (standIn?.during(invocation, () => invoke(invocation, context)) ??
          invoke(invocation, context));
        if ("result" in reply) log.ended(invocation, reply.result);
        else if ("fault" in reply) log.failed(invocation, reply.fault);
        return reply;
      }),
    gates(gate) {
      gates.answer(gate).catch((error) => {
        abandon(error);
        gate.fail(error);
      });
    },
    driverFor(routed, toolId) {
      const driver = routed as Driver;
      const stub = stubs.find(({ tool }) => tool.id === toolId);
      const found = stub ?? driver.implementations?.find(({ tool }) => tool.id === toolId);
      const noted = (call: ToolCall): ToolCall => {
        calls.push({ tool: toolId, input: call.input, attempt: call.attempt, atMs: clock.now() - start });
        return call;
      };
      const server = driver["~server"];
      return {
        ...driver,
        ...(found && { implementations: [{ tool: found.tool, execute: (call) => found.execute(noted(call)) }] }),
        // The tools that an MCP server lists have no implementations of their own.
        "~server": server && {
          ...server,
          call: async (name, call) => (stub ? stub.execute(noted(call)) : server.call(name, noted(call))),
        },
      };
    },
  };

  const { onStepStart, onStepComplete } = args;
  const hooks: Pick<RunWorkflowArgs, "onStepStart" | "onStepComplete"> = {
    onStepStart: onStepStart && ((step) => clock.hold(() => onStepStart(step))),
    onStepComplete: onStepComplete && ((step, output) => clock.hold(() => onStepComplete(step, output))),
  };
  const at = (ms: number | undefined, act: () => void): (() => void)[] =>
    ms === undefined ? [] : [clock.after(ms, act)];
  const timers = [
    // As on a server, a run's cancellation does not reach what it has detached.
    ...at(cancelAfterMs, () => (root?.lifecycle.ending === undefined ? root?.cancel() : cancelAll())),
    ...at(pause?.afterMs, () => root?.pause.set(true)),
    ...at(pause?.untilMs, () => root?.pause.set(false)),
  ];
  const { output, error, envelope } = await runInProcess({ ...args, ...hooks, config, workflow }, seams).then(
    (result) => ({ ...result, error: undefined }),
    failedRun,
  );
  const elapsedMs = clock.now() - start;
  const detached: Envelope[] = [];
  for (const { ended } of launched) detached.push(projectEnvelope(await ended));
  for (const clear of timers) clear();
  if (mistakes.length > 0) throw mistakes[0];

  const callsTo = (tool: Tool): unknown[] => calls.filter((call) => call.tool === tool.id).map(({ input }) => input);
  const transcripts = Object.fromEntries(await transcriptsIn(storage, log));
  const seen = { calls, callsTo, gates: gates.seen, requests: standIn?.requests ?? [], transcripts, threads };
  const run = { error, envelope, detached, elapsedMs, ...seen };
  // Not enumerable, so that printing a run that failed does not throw.
  return Object.defineProperty(run as TestRun<Output>, "output", {
    get() {
      if (error !== undefined) throw error;
      return output;
    },
  });
}

function failedRun(error: unknown): { output: undefined; error: RunError; envelope: Envelope } {
  if (RunError.is(error) && error.envelope !== undefined) return { output: undefined, error, envelope: error.envelope };
  throw error;
}

function checkOptions({ stubs, threads, now, pause, cancelAfterMs, ...rest }: TestRunOptions<unknown>): void {
  const wrong = (problem: string): TypeError => new TypeError(`testRun's options: ${problem}`);
  if (!Array.isArray(stubs) || !stubs.every((stub) => typeof stub?.execute === "function" && stub.tool?.id)) {
    throw wrong("`stubs` must be an array of what implementTool(tool, execute) gives");
  }
  if (!threads || !storeOf(threads)) throw wrong("`threads` must be what testThreads() gives, or a run's `threads`");
  if (Number.isNaN(now?.getTime?.() ?? NaN)) throw wrong(`\`now\` must be a valid Date, not ${describeValue(now)}`);
  if (cancelAfterMs !== undefined && !amount.holds(cancelAfterMs)) {
    throw wrong(`\`cancelAfterMs\` must be a number, 0 or more, not ${describeValue(cancelAfterMs)}`);
  }
  const [problem] = fieldProblems({ pause }, { pause: object({ afterMs: required(amount), untilMs: amount }) });
  if (problem !== undefined) throw wrong(problem);
  if (pause !== undefined && (pause.untilMs ?? cancelAfterMs ?? -1) < pause.afterMs) {
    throw wrong("the pause would never end. Give `pause.untilMs` or `cancelAfterMs`, no earlier than `pause.afterMs`.");
  }
  if ("approve" in rest || "resume" in rest) throw wrong("`gates` takes the place of the hooks `approve` and `resume`");
}
