import { resolve } from "node:path";
import { z } from "zod";
import type { ClientContext } from "../../client/context.js";
import type { Client } from "../../client/create-client.js";
import { describeRun, isOpen } from "../../client/describe-run.js";
import { keptApprovals } from "../../client/retry/retry.js";
import type { Started } from "../../client/start.js";
import { RunError } from "../../contracts/errors.js";
import { revive } from "../../contracts/json-schema/revive.js";
import { listChoices } from "../../contracts/text.js";
import { ProblemReport } from "../../manifests/problems.js";
import { applyRule } from "../../manifests/rules.js";
import { jsonSchema as jsonSchemaRule } from "../../manifests/schema-rule.js";
import { shellCommand } from "../shell.js";
import { awaitRun } from "./await-run.js";
import { anyValue, defineMcpTool, fields, maxTotalCostUsd, nonEmpty, runId, tags, waitSeconds } from "./define-tool.js";
import { describeForModel, FOLLOW } from "./describe-for-model.js";
import { planLimits, planProblems, STAGES_WORKFLOW, type StagesPlan } from "./stages/plan.js";

const label = nonEmpty.max(80);

const jsonSchema = z.record(z.string(), z.unknown()).superRefine((schema, context) => {
  const report = new ProblemReport("");
  applyRule(jsonSchemaRule, schema, report);
  for (const { severity, field, message } of report.problems) {
    if (severity === "error") context.addIssue({ code: "custom", message, path: field === "" ? [] : [field] });
  }
});

const runOptions = {
  runId: nonEmpty.optional().describe("Makes the call safe to repeat: if a run has this id, it is given instead."),
  cwd: nonEmpty.optional().describe("The folder in which agents work."),
  cacheKey: nonEmpty.optional().describe("Cacheable steps reuse the outputs of earlier runs that had this key."),
  maxTotalCostUsd,
  tags: tags.describe("Names and values by which workflow_list finds the run."),
};

const step = fields({
  label: label.describe("Unique among all steps."),
  adapter: nonEmpty
    .optional()
    .describe(
      'A model, as "anthropic/claude-sonnet-5-5", or a coding agent, as "claude-code". Optional with sessionRef.',
    ),
  prompt: nonEmpty,
  sessionRef: label.optional().describe("The label of a step of an earlier stage, whose conversation this continues."),
  cacheable: z.boolean().optional(),
  policy: fields({ awaiting: z.enum(["auto-allow", "escalate", "fail"]) })
    .optional()
    .describe("What answers a coding agent's request for permission. Default: escalate, to a person."),
  outputSchema: jsonSchema.optional().describe("A JSON Schema that the reply must match."),
});

const stage = fields({ label: label.optional(), steps: z.array(step).min(1).max(planLimits.stepsInStage) });

async function started(client: Client, { runId, created }: Started): Promise<object> {
  if (created) return { runId, status: "running", next: FOLLOW };
  const next = "This run was there already, so nothing was started. Call workflow_status to read it.";
  return { runId, status: (await client.status(runId)).status, next };
}

export const workflowStart = defineMcpTool({
  name: "workflow_start",
  description:
    "Start agents in stages, and return at once. The steps of a stage run side by side. The next stage waits for " +
    "them all, and its prompts begin with the earlier replies. The result is the last stage's replies, by label.",
  input: fields({
    workflowId: nonEmpty.max(200).describe("A name for this work, with which the run's id begins."),
    stages: z.array(stage).min(1).max(planLimits.stages),
    outputSchema: jsonSchema.optional().describe("A JSON Schema for the replies of the last stage."),
    ...runOptions,
  }),
  async run({ workflowId, stages, outputSchema, runId, cwd, ...options }, { stages: { client } }) {
    const plan = { stages, ...(outputSchema && { outputSchema }) } as StagesPlan;
    const problems = planProblems(plan);
    if (problems.length > 0) throw new RunError("input_invalid", listChoices(problems, 20, "; "));
    const naming = runId === undefined ? ({ id: workflowId, ifExists: "new" } as const) : { id: runId };
    const run = await client.start(STAGES_WORKFLOW, plan, { ...options, ...naming, cwd: cwd && resolve(cwd) });
    return started(client, run);
  },
});

export const workflowRun = defineMcpTool({
  name: "workflow_run",
  description: "Start one of the project's own workflows. workflow_list names those that this server serves.",
  input: fields({
    workflowId: nonEmpty,
    input: anyValue.optional().describe("The workflow's input, as a JSON value. workflow_list gives its schema."),
    ...runOptions,
    waitSeconds,
  }),
  async run({ workflowId, input, runId, cwd, waitSeconds, ...options }, runtime) {
    const { project, served, inputSchemas, allowApprove, signal } = runtime;
    if (served !== undefined && !served.includes(workflowId)) {
      const choices = listChoices(served, 100);
      throw new RunError("unknown_workflow", `workflowId: ${JSON.stringify(workflowId)} is none of: ${choices}`);
    }
    const { client } = project;
    const { value, problem } = revive(inputSchemas.get(workflowId), input, "input");
    if (problem !== undefined) throw new RunError("input_invalid", `workflow "${workflowId}": ${problem}`);
    const run = await client.start(workflowId, value, { ...options, id: runId, cwd: cwd && resolve(cwd) });
    if (!waitSeconds || !run.created) return started(client, run);
    return describeForModel(await awaitRun(project, run.runId, waitSeconds, signal), { allowApprove });
  },
});

/**
 * Throws if a fork would reuse an approval. A fork keeps the decisions before its step, and reruns steps that had
 * succeeded, so a caller who may not approve could repeat an action that a person approved once.
 */
async function refuseForkPastApproval(context: ClientContext, runId: string, from: string): Promise<void> {
  const run = await describeRun(context, runId);
  if (isOpen(run)) return;
  for await (const step of keptApprovals(context, run)) {
    // A fork at an approval asks it again.
    if (step === from) continue;
    throw new RunError(
      "input_invalid",
      `from: a fork could repeat what was approved once, at ${JSON.stringify(step)}. ` +
        `Leave "from" out, or ask the user to run: ${shellCommand("retry", [runId], { from })}`,
    );
  }
}

export const workflowRetry = defineMcpTool({
  name: "workflow_retry",
  description:
    "Start a new run from one that has ended. It reuses the steps that succeeded, and runs the rest. A repeat gives " +
    "the retry that is open or has succeeded.",
  input: fields({
    runId,
    from: nonEmpty.optional().describe("A step's path: run it, and all after it, again even if they succeeded."),
    failedItems: z.boolean().optional().describe("Also run the items whose failures the run tolerated."),
    maxTotalCostUsd: maxTotalCostUsd.describe("The most that the new run may spend, in dollars."),
    newRunId: nonEmpty.optional().describe("Leave it out: a new id repeats what earlier retries of the run did."),
  }),
  async run({ runId, newRunId, ...options }, { project: { client, context }, allowApprove }) {
    const { from } = options;
    if (from !== undefined && !allowApprove) await context.call(() => refuseForkPastApproval(context, runId, from));
    return started(client, await client.retry(runId, { ...options, id: newRunId }));
  },
});
