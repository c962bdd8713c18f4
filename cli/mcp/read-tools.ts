import { z } from "zod";
import type { RunList } from "../../client/list.js";
import { runStatuses } from "../../contracts/envelope.js";
import { RunError } from "../../contracts/errors.js";
import { shown } from "../../contracts/json-schema/revive.js";
import { awaitRun } from "./await-run.js";
import { defineMcpTool, fields, nonEmpty, runId, tags, waitSeconds } from "./define-tool.js";
import { describeForModel } from "./describe-for-model.js";

export const workflowStatus = defineMcpTool({
  name: "workflow_status",
  description: "Read a run: its status, its steps, what it waits for, and its result or error.",
  annotations: { readOnlyHint: true },
  input: fields({
    runId,
    waitSeconds,
    stepOutputs: z.boolean().optional().describe("Also give the start of each step's output."),
    resultOffset: z.int().min(0).optional().describe("For the next part of a long result."),
  }),
  async run({ runId, waitSeconds = 0, ...display }, { project, allowApprove, signal }) {
    return describeForModel(await awaitRun(project, runId, waitSeconds, signal), { ...display, allowApprove });
  },
});

/** An MCP cursor holds a client cursor for each of the two task queues, or `null` for a queue that has no more runs. */
const cursors = z.tuple([z.string().nullable(), z.string().nullable()]);

function readCursor(cursor: string): z.output<typeof cursors> {
  try {
    return cursors.parse(JSON.parse(Buffer.from(cursor, "base64url").toString()));
  } catch {
    throw new RunError("input_invalid", "cursor: it is not one that workflow_list gave. Leave it out to start again.");
  }
}

export const workflowList = defineMcpTool({
  name: "workflow_list",
  description:
    "List recent runs, and the workflows that workflow_run can start, with the JSON Schemas of their inputs.",
  annotations: { readOnlyHint: true },
  input: fields({
    workflowId: nonEmpty.optional().describe('Only this workflow\'s runs. Those of workflow_start have "stages".'),
    status: z.enum([...runStatuses, "paused"]).optional(),
    tags: tags.describe("Only the runs that have all these tags."),
    limit: z.int().min(1).max(100).optional().describe("Of workflow_start's runs, and of the others. Default: 10."),
    cursor: nonEmpty.optional().describe("What the page before gave."),
  }),
  async run({ workflowId: workflow, status, tags, limit = 10, cursor }, { project, stages, served, inputSchemas }) {
    const from = cursor === undefined ? [] : readCursor(cursor);
    const pages = await Promise.all(
      [project, stages].map(({ client }, index): RunList | Promise<RunList> => {
        const cursor = from[index];
        return cursor === null ? { runs: [] } : client.list({ workflow, status, tags, limit, cursor });
      }),
    );
    const runs = pages
      .flatMap(({ runs }) => runs)
      .sort((a, b) => b.started_at.localeCompare(a.started_at))
      .map((run) => ({
        runId: run.run_id,
        workflowId: run.workflow_id,
        status: run.status,
        statusDetail: run.status_detail,
        tags: run.tags,
        startedAt: run.started_at,
      }));
    const rest = pages.map(({ cursor }) => cursor ?? null);
    const schemas = [...inputSchemas].filter(([id]) => cursor === undefined && id === (workflow ?? id));
    const more = rest.some((each) => each !== null);
    return {
      workflows: served,
      inputSchemas:
        schemas.length > 0 ? Object.fromEntries(schemas.map(([id, schema]) => [id, shown(schema)])) : undefined,
      runs,
      cursor: more ? Buffer.from(JSON.stringify(rest)).toString("base64url") : undefined,
    };
  },
});
