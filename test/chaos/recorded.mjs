const textOf = (payloads) => (payloads?.payloads ?? []).map(({ data }) => Buffer.from(data).toString()).join();

/** The results in one workflow's history and in its children's, read without any of Perdure's code. */
async function* resultsIn(client, workflowId, runId) {
  const { events } = await client.workflow.getHandle(workflowId, runId).fetchHistory();
  const before = events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId;
  if (before) {
    yield* resultsIn(client, workflowId, before);
    yield { continued: workflowId };
  }
  for (const event of events) {
    const child = event.childWorkflowExecutionStartedEventAttributes?.workflowExecution;
    if (child) yield* resultsIn(client, child.workflowId, child.runId);

    const at = Number(event.eventTime.seconds) * 1_000 + event.eventTime.nanos / 1e6;
    const { activityTaskCompletedEventAttributes: completed, markerRecordedEventAttributes: marker } = event;
    const { failure } = event.activityTaskFailedEventAttributes ?? marker ?? {};
    const text =
      textOf(completed?.result ?? marker?.details?.result) + textOf(failure?.applicationFailureInfo?.details);
    for (const [, execution] of text.matchAll(/"ended ([\w-]{36})"/g)) yield { execution, at };

    if (textOf(marker?.details?.["patch-data"]).includes("perdure-record-from-call"))
      yield { selectors: workflowId, at };

    const scheduled = completed && events[Number(completed.scheduledEventId) - 1].activityTaskScheduledEventAttributes;
    const { op, request } = scheduled ? JSON.parse(textOf(scheduled.input)) : {};
    if (op === "perdure.model" && "transcript" in JSON.parse(text)) {
      yield { generation: `${request.step} ${request.turn}.${request.generation}`, at };
    }
  }
}

/**
 * Gives each run its `keySeed`, and its `recorded`: which executions and replies of the model its histories hold, and since
 * when, and which of its workflows have recorded selectors or continued as new.
 */
export async function addRecorded(runs, client) {
  for (const run of runs) {
    run.recorded = [];
    if (!run.started) continue;
    run.keySeed = (await client.workflow.getHandle(run.id).describe()).raw.workflowExecutionInfo.firstRunId;
    for await (const result of resultsIn(client, run.id)) run.recorded.push(result);
  }
}
