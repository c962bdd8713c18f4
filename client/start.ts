import { randomBytes } from "node:crypto";
import { WorkflowExecutionAlreadyStartedError, type WorkflowStartOptions } from "@temporalio/client";
import { RunError } from "../contracts/errors.js";
import { requireReadable, taskTimeoutFor } from "../contracts/large-values.js";
import { type RunOptions, readRunOptions } from "../contracts/run-options.js";
import { clip } from "../contracts/text.js";
import { encodeValue } from "../contracts/values.js";
import { checkChoice, checkId, checkStartable } from "./check-arguments.js";
import type { ClientContext } from "./context.js";
import { type DescribedRun, describeRun } from "./describe-run.js";
import { type TemporalSettings, temporalSettings } from "./temporal-settings.js";

const ifExistsChoices = ["attach", "fail", "new"] as const;

export interface StartOptions extends RunOptions {
  /** The run's id. Default: the workflow's id and a random suffix. */
  id?: string;
  /**
   * When a run has that id already, open or closed: `"attach"` (the default) gives that run, `"fail"` throws
   * `run_exists`, and `"new"` starts another under the id and a random suffix.
   */
  ifExists?: (typeof ifExistsChoices)[number];
}

export interface Started {
  runId: string;
  /** `false` when the run was there already, and the input was not used. */
  created: boolean;
}

/** What Perdure's own callers may ask of Temporal for a run. */
type Settings = TemporalSettings & Pick<WorkflowStartOptions, "versioningOverride">;

const suffixed = (id: string): string => `${clip(id, 200)}-${randomBytes(5).toString("hex")}`;

export async function start(
  context: ClientContext,
  workflowId: string,
  input: unknown,
  { id, ifExists = "attach", ...runOptions }: StartOptions = {},
  settings: Settings = {},
): Promise<Started> {
  checkStartable(workflowId);
  if (id !== undefined) checkId("a run's id", id);
  // Temporal holds these as UTF-8, and gives them back so.
  [workflowId, id] = [workflowId.toWellFormed(), id?.toWellFormed()];
  checkChoice("ifExists", ifExists, ifExistsChoices);
  const request = await startRequest(context, input, runOptions, settings);

  if (id !== undefined) {
    if (await create(context, workflowId, id, request)) return { runId: id, created: true };
    if (ifExists === "fail") throw new RunError("run_exists", `there is a run ${JSON.stringify(id)} already`);
    if (ifExists === "attach") return attach(context, workflowId, id);
  }
  for (;;) {
    const runId = suffixed(id ?? workflowId);
    if (await create(context, workflowId, runId, request)) return { runId, created: true };
  }
}

/** All that Temporal is told of a new run, but for its type, its id, and what to do if that is taken. */
type StartRequest = Settings & { taskQueue: string; args: unknown[]; workflowTaskTimeout?: number };

/** Checks a run's input and options. Only what was given is sent, so that the Web UI shows it as its author wrote it. */
export async function startRequest(
  context: ClientContext,
  input: unknown,
  runOptions: RunOptions,
  settings: Settings = {},
): Promise<StartRequest> {
  const options = readRunOptions(runOptions);
  const { wire, bytes } = encodeValue(input, "input");
  requireReadable(wire, "the input");
  const args = Object.keys(options).length > 0 ? [wire, options] : input === undefined ? [] : [wire];
  const request = { ...settings, taskQueue: context.taskQueue, args, workflowTaskTimeout: taskTimeoutFor(bytes) };
  return temporalSettings(context, options, request);
}

/** Starts the workflow, or returns false if the id is taken. The server decides, so two callers make one run. */
async function create(context: ClientContext, type: string, runId: string, request: StartRequest): Promise<boolean> {
  try {
    await context.temporal.workflow.start(type, {
      // What Perdure calls a run's id is the workflow's id to Temporal.
      workflowId: runId,
      ...request,
      workflowIdConflictPolicy: "FAIL",
      workflowIdReusePolicy: "REJECT_DUPLICATE",
    });
    return true;
  } catch (error) {
    if (error instanceof WorkflowExecutionAlreadyStartedError) return false;
    throw error;
  }
}

async function attach(context: ClientContext, workflowId: string, runId: string): Promise<Started> {
  requireRunOf(workflowId, await describeRun(context, runId));
  return { runId, created: false };
}

/** Throws `run_exists` if the id that a caller wants for a run of this workflow is that of another's. */
export function requireRunOf(workflow: string, { type, workflowId }: DescribedRun): void {
  if (type === workflow) return;
  const [run, its, asked] = [workflowId, type, workflow].map((name) => JSON.stringify(name));
  throw new RunError("run_exists", `${run} is a run of the workflow ${its}, not of ${asked}. Choose another id.`);
}
