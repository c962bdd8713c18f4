import type { Client } from "@temporalio/client";
import { isRecord } from "../contracts/json.js";
import type { Invocation } from "../contracts/operations.js";
import { internalWire } from "../contracts/wire.js";
import {
  decodePayloads,
  failureDetail,
  type HistoryEvent,
  localActivityIn,
  type Payloads,
} from "../internals/temporal-history.js";

/** Is told of a history's operations. A local activity's invocation has only its `op`, unless history has its argument. */
export interface OperationListener {
  began(invocation: Partial<Invocation>): void;
  ended(invocation: Partial<Invocation>, result: unknown): void;
  failed?(invocation: Partial<Invocation>, fault: unknown): void;
}

/** Finds the operations in one history. It is given the events in order, with their payloads. */
export class HistoryOperations {
  /** By the id of the event that scheduled each. */
  private readonly underWay = new Map<string, Partial<Invocation>>();

  constructor(
    private readonly temporal: Client,
    private readonly listener: OperationListener,
  ) {}

  async take(event: HistoryEvent): Promise<void> {
    await this.takeActivity(event);
    const local = localActivityIn(event);
    if (!local) return;
    const invocation = (await this.decode(local.input)) as Invocation | undefined;
    if (invocation !== undefined) this.listener.began(invocation);
    if (local.result) this.listener.ended(invocation ?? { op: local.type }, await this.decode(local.result));
  }

  private async decode(payloads: Payloads): Promise<unknown> {
    return (await decodePayloads(this.temporal, payloads))[0];
  }

  private async takeActivity(event: HistoryEvent): Promise<void> {
    const { listener, underWay } = this;
    const scheduled = event.activityTaskScheduledEventAttributes;
    const invocation = scheduled && (await this.decode(scheduled.input));
    // The argument of a team's own activity may be anything.
    if (isRecord(invocation) && String(invocation.op).startsWith(internalWire.systemPrefix)) {
      underWay.set(String(event.eventId), invocation);
      listener.began(invocation);
    }
    const completed = event.activityTaskCompletedEventAttributes;
    const failed = event.activityTaskFailedEventAttributes;
    const id = String((completed ?? failed)?.scheduledEventId);
    const ended = underWay.get(id);
    if (ended === undefined) return;
    if (completed) listener.ended(ended, await this.decode(completed.result));
    else listener.failed?.(ended, await failureDetail(this.temporal, failed?.failure));
    underWay.delete(id);
  }
}
