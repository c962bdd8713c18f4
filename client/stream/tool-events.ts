import type { Client } from "@temporalio/client";
import { argumentsOf } from "../../contracts/agents/transcript.js";
import type { RunEventData } from "../../contracts/events.js";
import { defined } from "../../contracts/json.js";
import { type HistoryEvent, retrievePayloads } from "../../internals/temporal-history.js";
import type { Storage } from "../../storage/storage.js";
import { resolveValue } from "../../storage/values.js";
import { plainJson } from "../model-messages.js";
import { AgentLog, partsOfCall } from "../transcripts/agent-log.js";
import { HistoryReader } from "../transcripts/history-reader.js";
import type { StepEvent } from "./step-events.js";

/** The calls of one workflow's agents. A call's record says when it starts and ends, and history has what it was. */
export class ToolEvents {
  private readonly log = new AgentLog();
  private readonly reader: HistoryReader;

  constructor(
    private readonly temporal: Client,
    rootId: string,
  ) {
    this.reader = new HistoryReader(temporal, rootId, this.log);
  }

  /** Takes the workflow's next event. If that fails, it may be given the same event again. */
  async take(event: HistoryEvent): Promise<void> {
    await retrievePayloads(this.temporal, [event]);
    await this.reader.take(event);
  }

  /** Returns the event that goes with a start or an end, if that is of an agent's call. */
  async of(event: StepEvent, storage: Storage): Promise<RunEventData | undefined> {
    const { step: path, at } = event;
    const call = this.log.callAt(path);
    if (call === undefined) return undefined;
    const { step, tool } = partsOfCall(path);
    const common = defined({ step, thread: this.log.models.get(step)?.thread, at, path, id: call.id, tool });
    if (event.type === "step_started") {
      return { type: "tool_call", ...common, input: argumentsOf({ type: "call", ...call }) ?? call.arguments };
    }
    const { status, error = { code: "cancelled", message: "the call was cancelled" } } = event.record;
    if (status !== "succeeded") return { type: "tool_result", ...common, error };
    const output = call.output === undefined ? undefined : plainJson(await resolveValue(storage, call.output));
    return defined({ type: "tool_result", ...common, output });
  }
}
