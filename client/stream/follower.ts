import type { GateEventData, Recent, RunEventData } from "../../contracts/events.js";
import { digest } from "../../contracts/text.js";
import type { WorkflowRef } from "../../internals/temporal-history.js";
import { askToWatch, WATCH_MS } from "../../storage/live-text.js";
import { brieflyRetryingStorage } from "../../storage/retrying-storage.js";
import { isOpen } from "../describe-run.js";
import { agentText, lastAgentText } from "./agent-text.js";
import { type Child, Children } from "./children.js";
import { type StreamPosition, startPosition } from "./cursor.js";
import type { StreamSource } from "./source.js";
import { eventsAfter, keyOf, type StepEvent, stepEvents } from "./step-events.js";

/** `"blocked"`: what comes next cannot be read until there is a worker. */
type State = "open" | "done" | "blocked";

type OwnEvent = StepEvent | GateEventData;

/** Merges events by time. At the same time, a gate's closing comes before step events, and its opening after them. */
function merge(steps: StepEvent[], gates: GateEventData[]): OwnEvent[] {
  const merged: OwnEvent[] = [];
  let next = 0;
  for (const gate of gates) {
    const precedes = ({ at }: OwnEvent): boolean => at < gate.at || (at === gate.at && gate.type === "gate_opened");
    for (let step = steps[next]; step !== undefined && precedes(step); step = steps[++next]) merged.push(step);
    merged.push(gate);
  }
  return merged.concat(steps.slice(next));
}

/** Yields the events of one workflow and its descendants. It advances `position` past an event before yielding it. */
export class Follower {
  private readonly children: Children;
  private readonly childFollowers = new Map<number, Follower>();
  /** The agent steps whose start has been yielded, and whose end has not. */
  private agents = new Set<string>();
  private seenLength = 0;
  private watchedAt = 0;

  constructor(
    private readonly source: StreamSource,
    private readonly workflow: WorkflowRef,
    private readonly position: StreamPosition,
    private readonly skips: (childId: string) => boolean,
  ) {
    this.children = new Children(source.context, { workflowId: workflow.workflowId, runId: workflow.runId });
  }

  /** Yields what has happened since the last poll. */
  async *poll(): AsyncGenerator<RunEventData, State> {
    const { source, position } = this;
    const run = await source.describe(this.workflow);
    if (run === undefined) return "done";
    // A workflow changes only when its history grows, so an idle one is not queried.
    if (run.historyLength !== this.seenLength) {
      const recent = await source.recent(run, this.children, { since: position.at, gates: position.gates });
      if (recent === undefined || !(yield* this.catchUp(recent))) return "blocked";
      this.seenLength = run.historyLength;
    }
    if (!(yield* this.pollChildren(() => true))) return "blocked";
    if (isOpen(run)) await this.watch();
    for (const step of this.agents) yield* agentText(this.storage, { runId: this.workflow.runId, step }, position);
    return isOpen(run) || Object.keys(position.children).length > 0 ? "open" : "done";
  }

  private get storage(): StreamSource["context"]["storage"] {
    return brieflyRetryingStorage(this.source.context.storage);
  }

  private async *catchUp(recent: Recent): AsyncGenerator<RunEventData, boolean> {
    const { position } = this;
    const steps = eventsAfter(stepEvents(recent.records), position).filter(({ at }) => at >= (recent.resumedAt ?? ""));
    const coming = new Set(steps.map(({ type, step }) => `${type} ${step}`));
    const underWay = recent.records.filter(
      ({ id, type, ended_at }) =>
        type === "agent" && !coming.has(`step_started ${id}`) && (!ended_at || coming.has(`step_ended ${id}`)),
    );
    this.agents = new Set(underWay.map(({ id }) => id));

    let instant = 0;
    for (const event of merge(steps, recent.gates)) {
      const at = Date.parse(event.at);
      const closedBefore = ({ closedAt }: Child): boolean => closedAt !== undefined && closedAt <= at;
      if (at !== instant && !(yield* this.pollChildren(closedBefore))) return false;
      instant = at;
      yield* this.emit(event, at);
    }
    const count = recent.stepEvents - position.steps;
    if (count > 0) {
      position.steps += count;
      yield { type: "omitted", run_id: this.workflow.workflowId, count };
    }
    return true;
  }

  private async *emit(event: OwnEvent, at: number): AsyncGenerator<RunEventData> {
    const { position, agents } = this;
    const { runId } = this.workflow;
    const { step } = event;
    if (event.type === "step_started" && event.kind === "agent") agents.add(step);
    else if (event.type === "step_started") {
      // What an agent said before it called a tool comes before that call.
      const caller = step.slice(0, Math.max(0, step.lastIndexOf("/")));
      if (agents.has(caller)) yield* agentText(this.storage, { runId, step: caller }, position, at);
    } else if (event.type === "step_ended" && agents.has(step)) {
      yield* lastAgentText(this.storage, { runId, step }, position);
      agents.delete(step);
      delete position.texts[digest(step)];
    }
    if (event.type === "gate_opened" || event.type === "gate_closed") position.gates++;
    else Object.assign(position, { at, last: keyOf(event), steps: position.steps + 1 });
    yield event;
  }

  /** Polls the children that are `wanted` and not done. Returns false if one of them is blocked. */
  private async *pollChildren(wanted: (child: Child) => boolean): AsyncGenerator<RunEventData, boolean> {
    const { position, childFollowers } = this;
    const { all } = this.children;
    const numbers = Object.keys(position.children).map(Number);
    const last = position.taken < all.length ? all.findLastIndex(wanted) : -1;
    for (let number = position.taken; number <= last; number++) numbers.push(number);

    for (const number of numbers) {
      const child = all[number];
      if (child === undefined) continue;
      if (number >= position.taken) {
        position.taken = number + 1;
        if (!this.skips(child.workflowId)) position.children[number] = startPosition();
      }
      const reached = position.children[number];
      if (reached === undefined || !wanted(child)) continue;
      const follower = childFollowers.get(number) ?? new Follower(this.source, child, reached, this.skips);
      childFollowers.set(number, follower);
      const state = yield* follower.poll();
      if (state === "blocked") return false;
      if (state === "open") continue;
      childFollowers.delete(number);
      delete position.children[number];
    }
    return true;
  }

  /** Asks workers for live text. A client with read-only storage cannot ask, and gets a call's text when it ends. */
  private async watch(): Promise<void> {
    if (this.agents.size === 0 || Date.now() - this.watchedAt < WATCH_MS / 4) return;
    this.watchedAt = Date.now();
    await askToWatch(this.source.context.storage, this.workflow.runId).catch(() => undefined);
  }
}
