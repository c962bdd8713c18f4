import { RunError } from "../../contracts/errors.js";
import { parseShard } from "../../contracts/paths.js";
import { clip, listChoices } from "../../contracts/text.js";
import { eventsOf, type WorkflowRef } from "../../internals/temporal-history.js";
import { brieflyRetryingStorage } from "../../storage/retrying-storage.js";
import { checkArgument } from "../check-arguments.js";
import type { ClientContext } from "../context.js";
import { type DescribedRun, describeRun, rootOf } from "../describe-run.js";
import { ignoreNotFound } from "../grpc-errors.js";
import { historiesOf } from "../histories.js";
import { readEnvelope } from "../status.js";
import { AgentLog } from "./agent-log.js";
import { agentStepsIn, transcriptIn, transcriptsIn } from "./from-log.js";
import { HistoryReader } from "./history-reader.js";
import type { Transcript } from "./transcript.js";

const HISTORIES_AT_ONCE = 8;

/** An error names this many agent steps, so no more of a large run is read for it. */
const LISTED_STEPS = 20;

/** Whether a child's id allows that the step is in it or below it. */
function mayHold(rootId: string, childId: string, step: string): boolean {
  const name = childId.slice(rootId.length + 1);
  // A segment's name says only where it starts, and a long id has been shortened.
  if (/[+~%]/.test(name) || !childId.startsWith(`${rootId}/`)) return true;
  const shard = parseShard(name);
  if (shard === undefined) return step === name || step.startsWith(`${name}/`);
  const item = step.startsWith(`${shard.step}[`) ? Number.parseInt(step.slice(shard.step.length + 1), 10) : Number.NaN;
  return item >= shard.first && item <= shard.last;
}

/** Yields a log of each of these histories, and of those of their descendants that are `wanted`. */
async function* logsOf(
  { temporal }: ClientContext,
  run: DescribedRun,
  histories: WorkflowRef[],
  wanted: (childId: string) => boolean = () => true,
): AsyncGenerator<{ workflowId: string; log: AgentLog }> {
  const read = async (workflow: WorkflowRef) => {
    const log = new AgentLog();
    const reader = new HistoryReader(temporal, rootOf(run) ?? run.workflowId, log);
    try {
      for await (const event of eventsOf(temporal, workflow)) await reader.take(event);
    } catch (error) {
      // A child that closed long before its root may be past the namespace's retention.
      ignoreNotFound(error);
    }
    return { workflowId: workflow.workflowId, log, children: reader.children };
  };
  for (const unread = [...histories]; unread.length > 0; ) {
    const group = await Promise.all(unread.splice(0, HISTORIES_AT_ONCE).map(read));
    yield* group;
    unread.unshift(...group.flatMap(({ children }) => children.filter(({ workflowId }) => wanted(workflowId))));
  }
}

/** Returns an agent step's transcript. It reads only the histories that may hold the step, the latest first. */
export async function transcript(context: ClientContext, runId: string, step: string): Promise<Transcript> {
  checkArgument("the step", step, "an agent step's path", typeof step === "string" && step !== "");
  const storage = brieflyRetryingStorage(context.storage);
  const run = await describeRun(context, runId);
  const { retained, expired } = await historiesOf(context, run);
  const wanted = (childId: string): boolean => mayHold(rootOf(run) ?? runId, childId, step);
  const searched = new Set<string>();
  for await (const { workflowId, log } of logsOf(context, run, retained.toReversed(), wanted)) {
    const found = await transcriptIn(storage, log, step);
    if (found !== undefined) return found;
    // A workflow's envelope has the records of its segments.
    if (!/\+\]?$/.test(workflowId) || workflowId === runId) searched.add(workflowId);
  }
  for (const workflowId of searched) {
    if (await listsAgent(context, workflowId, step)) return { messages: [] };
  }

  const steps: string[] = [];
  for await (const { log } of logsOf(context, run, retained)) {
    if (steps.push(...(await agentStepsIn(storage, log))) > LISTED_STEPS) break;
  }
  const choices = listChoices(steps.slice(0, LISTED_STEPS)) + (steps.length > LISTED_STEPS ? " and more" : "");
  throw new RunError(
    "input_invalid",
    `the run ${JSON.stringify(runId)} has no transcript of a step ${JSON.stringify(clip(step, 200))}. ` +
      `Its agent steps so far: ${choices}.${expired ? " The server no longer retains its oldest histories." : ""}`,
  );
}

/** A step that waits for its thread, or that has failed before its first call, is in no operation but has a record. */
async function listsAgent(context: ClientContext, workflowId: string, step: string): Promise<boolean> {
  const envelope = await readEnvelope(context, workflowId).catch((error) => {
    if (!RunError.is(error) || error.code !== "unknown_run") throw error;
  });
  return envelope?.steps.some(({ id, type }) => id === step && type === "agent") ?? false;
}

/** Yields the path and the transcript of each of a run's agent steps. */
export async function* allTranscripts(context: ClientContext, runId: string): AsyncGenerator<[string, Transcript]> {
  const storage = brieflyRetryingStorage(context.storage);
  const run = await describeRun(context, runId);
  for await (const { log } of logsOf(context, run, (await historiesOf(context, run)).retained)) {
    yield* await transcriptsIn(storage, log);
  }
}
