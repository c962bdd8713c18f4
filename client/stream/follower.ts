import type { GateEventData, Recent, RunEventData } from "../../contracts/events.js";
import { digest } from "../../contracts/text.js";
import { askToWatch, WATCH_MS } from "../../storage/live-text.js";
import { brieflyRetryingStorage } from "../../storage/retrying-storage.js";
import { isOpen } from "../describe-run.js";
import type { WorkflowRef } from "../retry/history.js";
import { agentText, lastAgentText } from "./agent-text.js";
import { type Child, Children } from "./children.js";
import { beginning, type Position } from "./cursor.js";
import type { Source } from "./source.js";
import { eventsAfter, keyOf, type StepHappening, stepEvents } from "./step-events.js";

/** `"blocked"`: what comes next cannot be read until there is a worker. */
type State = "open" | "done" | "blocked";

type Own = StepHappening | GateEventData;

/** Each list keeps its order. Within an instant, a gate closes before steps move on, and opens after. */
function merge(steps: StepHappening[], gates: GateEventData[]): Own[] {
  const merged: Own[] = [];
  let next = 0;
  for (const gate of gates) {
    const precedes = ({ at }: Own): boolean => at < gate.at || (at === gate.at && gate.type === "gate_opened");
    for (let step = steps[next]; step !== undefined && precedes(step); step = steps[++next]) merged.push(step);
    merged.push(gate);
  }
  return merged.concat(steps.slice(next));
}

/** Follows one workflow and those below it. `position` has always moved past an event by the time that is given. */
export class Follower {
  private readonly children: Children;
  private readonly below = new Map<number, Follower>();
  /** The agent steps whose start has been given, and whose end has not. */
  private agents = new Set<string>();
  private seenLength = 0;
  private watchedAt = 0;

  constructor(
    private readonly source: Source,
    private readonly workflow: WorkflowRef,
    private readonly position: Position,
    private readonly skips: (childId: string) => boolean,
  ) {
    this.children = new Children(source.context, { workflowId: workflow.workflowId, runId: workflow.runId });
  }

  /** Gives what has happened since the last look. */
  async *look(): AsyncGenerator<RunEventData, State> {
    const { source, position } = this;
    const run = await source.describe(this.workflow);
    if (run === undefined) return "done";
    // A workflow changes only with its history, so one that waits costs its worker nothing.
    if (run.historyLength !== this.seenLength) {
      const recent = await source.recent(run, this.children, { since: position.at, gates: position.gates });
      if (recent === undefined || !(yield* this.catchUp(recent))) return "blocked";
      this.seenLength = run.historyLength;
    }
    if (!(yield* this.lookBelow(() => true))) return "blocked";
    if (isOpen(run)) await this.watch();
    for (const step of this.agents) yield* agentText(this.storage, { runId: this.workflow.runId, step }, position);
    return isOpen(run) || Object.keys(position.children).length > 0 ? "open" : "done";
  }

  private get storage(): Source["context"]["storage"] {
    return brieflyRetryingStorage(this.source.context.storage);
  }

  private async *catchUp(recent: Recent): AsyncGenerator<RunEventData, boolean> {
    const { position } = this;
    const steps = eventsAfter(stepEvents(recent.records), position);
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
      if (at !== instant && !(yield* this.lookBelow(closedBefore))) return false;
      instant = at;
      yield* this.give(event, at);
    }
    const count = recent.stepEvents - position.steps;
    if (count > 0) {
      position.steps += count;
      yield { type: "omitted", run_id: this.workflow.workflowId, count };
    }
    return true;
  }

  private async *give(event: Own, at: number): AsyncGenerator<RunEventData> {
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

  /** Looks at the children that are `wanted` and not done. Gives false if one of them is blocked. */
  private async *lookBelow(wanted: (child: Child) => boolean): AsyncGenerator<RunEventData, boolean> {
    const { position, below } = this;
    const { all } = this.children;
    const numbers = Object.keys(position.children).map(Number);
    const last = position.taken < all.length ? all.findLastIndex(wanted) : -1;
    for (let number = position.taken; number <= last; number++) numbers.push(number);

    for (const number of numbers) {
      const child = all[number];
      if (child === undefined) continue;
      if (number >= position.taken) {
        position.taken = number + 1;
        if (!this.skips(child.workflowId)) position.children[number] = beginning();
      }
      const reached = position.children[number];
      if (reached === undefined || !wanted(child)) continue;
      const follower = below.get(number) ?? new Follower(this.source, child, reached, this.skips);
      below.set(number, follower);
      const state = yield* follower.look();
      if (state === "blocked") return false;
      if (state === "open") continue;
      below.delete(number);
      delete position.children[number];
    }
    return true;
  }

  /** A client that may only read storage cannot ask, and gets each call's text when that call ends. */
  private async watch(): Promise<void> {
    if (this.agents.size === 0 || Date.now() - this.watchedAt < WATCH_MS / 4) return;
    this.watchedAt = Date.now();
    await askToWatch(this.source.context.storage, this.workflow.runId).catch(() => undefined);
  }
}
