import type { GateEventData, Recent, RunEventData } from "../../contracts/events.js";
import { digest } from "../../contracts/text.js";
import type { WorkflowRef } from "../../internals/temporal-history.js";
import { askToWatch, WATCH_MS } from "../../storage/live-text.js";
import { brieflyRetryingStorage } from "../../storage/retrying-storage.js";
import { isOpen } from "../describe-run.js";
import { agentText, lastAgentText, skipAgentText, type TextReading } from "./agent-text.js";
import { type Child, Children } from "./children.js";
import { type StreamPosition, startPosition } from "./cursor.js";
import type { StreamSource } from "./source.js";
import { eventsAfter, keyOf, type StepEvent, stepEvents } from "./step-events.js";
import { ToolEvents } from "./tool-events.js";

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
export class Poller {
  private readonly children: Children;
  private readonly childPollers = new Map<number, Poller>();
  private readonly tools?: ToolEvents;
  /** The agent steps whose start has been yielded, and whose end has not. */
  private agents = new Set<string>();
  private seenLength = 0;
  private watchedAt = 0;
  /** The number of the latest call that is known to have been scheduled. */
  private newestCall = 0;

  constructor(
    private readonly source: StreamSource,
    private readonly workflow: WorkflowRef,
    private readonly position: StreamPosition,
  ) {
    const { context, wanted } = source;
    const tools = wanted.tools ? new ToolEvents(context.temporal, wanted.rootId) : undefined;
    const { workflowId, runId } = workflow;
    this.children = new Children(context, { workflowId, runId }, tools && ((event) => tools.take(event)));
    this.tools = tools;
  }

  /** Yields what has happened since the last poll. With `skipUntil`, it passes over what happened before that time. */
  async *poll(skipUntil?: number): AsyncGenerator<RunEventData, State> {
    const { source, position, newestCall } = this;
    const run = await source.describe(this.workflow);
    if (run === undefined) return "done";
    // A workflow changes only when its history grows, so an idle one is not queried.
    if (run.historyLength !== this.seenLength) {
      const recent = await source.recent(run, this.children, { since: position.at, gates: position.gates });
      if (recent === undefined) return "blocked";
      if (skipUntil !== undefined) return yield* this.skip(recent, skipUntil);
      if (!(yield* this.catchUp(recent))) return "blocked";
      this.seenLength = run.historyLength;
    }
    if (!(yield* this.pollChildren(() => true))) return "blocked";
    if (isOpen(run) && this.agents.size > 0) await this.watch();
    const pending = (run.raw.pendingActivities ?? []).map(({ activityId }) => Number(activityId) || 0);
    yield* this.pollText(isOpen(run) ? Math.max(newestCall, ...pending) : Number.POSITIVE_INFINITY);
    return isOpen(run) || Object.keys(position.children).length > 0 ? "open" : "done";
  }

  /**
   * Yields the new text of the workflow's own agents. `known` is the latest call that was scheduled before its records
   * were read. The text of a later one waits for the next poll, or it could overtake the tool calls that led to it.
   */
  async *pollText(known = 0): AsyncGenerator<RunEventData> {
    for (const step of this.agents) {
      yield* agentText(this.reading(step), ({ turn, generation }, call) => {
        this.newestCall = Math.max(this.newestCall, call);
        return call <= known || turn + generation === 0;
      });
    }
  }

  /** Asks workers for live text. A client with read-only storage cannot ask, and gets a call's text when it ends. */
  async watch(): Promise<void> {
    if (Date.now() - this.watchedAt < WATCH_MS / 4) return;
    this.watchedAt = Date.now();
    await askToWatch(this.source.context.storage, this.workflow.runId).catch(() => undefined);
  }

  private reading(step: string): TextReading {
    const { context, wanted } = this.source;
    const stepRef = { runId: this.workflow.runId, step };
    const storage = brieflyRetryingStorage(context.storage);
    return { storage, stepRef, position: this.position, reasoning: wanted.reasoning };
  }

  /** Returns the step events that have not been yielded. */
  private unseen({ records, resumedAt = "" }: Recent): StepEvent[] {
    return eventsAfter(stepEvents(records), this.position).filter(({ at }) => at >= resumedAt);
  }

  private pass(event: OwnEvent): void {
    const { position } = this;
    if (event.type === "gate_opened" || event.type === "gate_closed") position.gates++;
    else {
      Object.assign(position, { at: Date.parse(event.at), last: keyOf(event), steps: position.steps + 1 });
      position.told = undefined;
    }
  }

  /** Advances the position to `until` and yields nothing. The children that had closed by then are not read at all. */
  private async *skip(recent: Recent, until: number): AsyncGenerator<RunEventData, State> {
    const { position } = this;
    const isPast = (at?: string): boolean => at !== undefined && Date.parse(at) < until;
    const steps = this.unseen(recent);
    for (const event of merge(steps, recent.gates)) if (isPast(event.at)) this.pass(event);
    position.steps = recent.stepEvents - steps.filter(({ at }) => !isPast(at)).length;
    for (const { id, type, started_at, ended_at } of recent.records) {
      if (type === "agent" && isPast(started_at) && !isPast(ended_at)) await skipAgentText(this.reading(id), until);
    }
    return (yield* this.pollChildren(({ startedAt }) => startedAt < until, until)) ? "open" : "blocked";
  }

  private async *catchUp(recent: Recent): AsyncGenerator<RunEventData, boolean> {
    const { position } = this;
    const steps = this.unseen(recent);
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
      if (event.type === "step_started" || event.type === "step_ended") yield* this.leadUpTo(event, at);
      this.pass(event);
      yield event;
    }
    const count = recent.stepEvents - position.steps;
    if (count > 0) {
      position.steps += count;
      yield { type: "omitted", run_id: this.workflow.workflowId, count };
    }
    return true;
  }

  /** Yields the text and the tool event that come before a step event. */
  private async *leadUpTo(event: StepEvent, at: number): AsyncGenerator<RunEventData> {
    const { position, agents } = this;
    const { step } = event;
    if (event.type === "step_started" && event.kind === "agent") agents.add(step);
    else if (event.type === "step_started") {
      // What an agent said before it called a tool comes before that call.
      const caller = step.slice(0, Math.max(0, step.lastIndexOf("/")));
      if (agents.has(caller)) yield* agentText(this.reading(caller), ({ startedAt }) => startedAt <= at);
    } else if (agents.has(step)) {
      yield* lastAgentText(this.reading(step));
      agents.delete(step);
      delete position.texts[digest(step)];
    }
    const told = position.told ? undefined : await this.tools?.of(event, this.reading(step).storage);
    if (told === undefined) return;
    position.told = true;
    yield told;
  }

  /** Polls the children that are `wanted` and not done. Returns false if one of them is blocked. */
  private async *pollChildren(
    wanted: (child: Child) => boolean,
    skipUntil?: number,
  ): AsyncGenerator<RunEventData, boolean> {
    const { position, childPollers } = this;
    const { all } = this.children;
    const numbers = Object.keys(position.children).map(Number);
    const last = position.taken < all.length ? all.findLastIndex(wanted) : -1;
    for (let number = position.taken; number <= last; number++) numbers.push(number);

    for (const number of numbers) {
      const child = all[number];
      if (child === undefined) continue;
      if (number >= position.taken) {
        position.taken = number + 1;
        const isPast = (child.closedAt ?? Number.POSITIVE_INFINITY) < (skipUntil ?? 0);
        if (!isPast && !this.source.wanted.skips(child.workflowId)) position.children[number] = startPosition();
      }
      const reached = position.children[number];
      if (reached === undefined || !wanted(child)) continue;
      const poller = childPollers.get(number) ?? new Poller(this.source, child, reached);
      childPollers.set(number, poller);
      const state = yield* poller.poll(skipUntil);
      if (state === "blocked") return false;
      if (state === "open") continue;
      childPollers.delete(number);
      delete position.children[number];
    }
    return true;
  }
}
