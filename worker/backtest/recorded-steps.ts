import type { PastRun, PastStep } from "../../contracts/backtest.js";
import type { Failure } from "../../contracts/errors.js";
import { pathsAround } from "../../contracts/follow.js";
import type { Sought } from "../../contracts/journal.js";
import { canonicalJson } from "../../contracts/json.js";
import { hashInputs } from "../../storage/journal.js";
import type { Storage } from "../../storage/storage.js";
import { resolveValue } from "../../storage/values.js";

/** The hash that a step has if it failed as a whole, and so has no inputs of its own. */
const NO_INPUTS = hashInputs(null);

/** Matches the rest of a path, after an agent step's, that begins with one of its calls, such as `/files.read[2]`. */
const CALL = /^(\/[^/[]*)\[\d+\]/;

/** Returns the outermost of `agents` that `path` is a call of, or inside a call of. */
export function callerOf(path: string, agents: ReadonlySet<string>): string | undefined {
  if (agents.size === 0) return undefined;
  return pathsAround(path).findLast((around) => agents.has(around) && CALL.test(path.slice(around.length)));
}

/** A past run's steps, and which of them the new code has come to. */
export class RecordedSteps {
  private readonly steps: Map<string, PastStep>;
  private readonly reached = new Set<string>();
  /** The agent steps that have been reached. Their calls go with them. */
  private readonly agents = new Set<string>();
  private readonly failedAt: Set<string | undefined>;

  constructor(
    past: PastRun,
    private readonly storage: Storage,
  ) {
    this.steps = new Map(past.steps);
    this.failedAt = new Set([...past.failedAt, ...past.steps.flatMap(([, { failure }]) => failure?.step ?? [])]);
  }

  at(key: string): PastStep | undefined {
    return this.steps.get(key);
  }

  hasFailedAt(path: string): boolean {
    return this.failedAt.has(path);
  }

  /** Returns what is recorded of the step, unless that was of another kind, whose parts had failed. */
  reach(path: string, kind: string): PastStep | undefined {
    this.reached.add(path);
    if (kind === "agent") this.agents.add(path);
    const step = this.steps.get(path);
    return step !== undefined && isWork(step) ? step : undefined;
  }

  /** One host may have had a value in storage that the other has whole, so unequal hashes do not settle it. */
  async matches({ hash, inputs: recorded }: PastStep, { inputs, former }: Sought): Promise<boolean> {
    if (hash === undefined || hashInputs(inputs) === hash || (former !== undefined && hashInputs(former) === hash))
      return true;
    if (recorded === undefined) return false;
    const [before, after] = await Promise.all([recorded, inputs].map((wire) => resolveValue(this.storage, wire)));
    return canonicalJson(before ?? null) === canonicalJson(after ?? null);
  }

  /**
   * Returns the steps that are where `path` is, but for the numbers of calls, since a model that is asked anew may make its
   * calls in another order. Those that have not been reused yet come first.
   */
  callsLike(path: string, agent: string): [string, PastStep][] {
    const shapeOf = (key: string): string => key.slice(agent.length).replace(/\[\d+\]/g, "[]");
    const shape = shapeOf(path);
    return [...this.steps]
      .filter(([key]) => key.startsWith(`${agent}/`) && shapeOf(key) === shape)
      .sort(([a], [b]) => Number(this.reached.has(a)) - Number(this.reached.has(b)));
  }

  /** The steps that had ended, and that the new code has not come to. */
  unused(): string[] {
    return this.unreached().filter((path) => this.steps.get(path)?.entry !== undefined);
  }

  /** Returns the first of these that has no record, and is in a list where the old run had gone on to some other step. */
  firstInserted<T extends { step: string }>(waiting: readonly T[]): T | undefined {
    if (waiting.length === 0) return undefined;
    const lists = new Set(this.unreached().flatMap((path) => ["", ...pathsAround(path)]));
    return waiting.find(({ step }) => !this.steps.has(step) && lists.has(step.replace(/\/?[^/]*$/, "")));
  }

  /** Returns what finds, for a step in an item that never began, the failure with which its fan-out had met the cap. */
  skippedAtCap(): (path: string) => Failure | undefined {
    const [begun, capped] = [new Set<string>(), new Map<string, Failure>()];
    for (const [key, { failure }] of this.steps) {
      for (const path of pathsAround(key)) {
        begun.add(path);
        if (failure?.code === "budget_exceeded" && !capped.has(path)) capped.set(path, failure);
      }
    }
    return (path) => {
      const item = pathsAround(path).findLast((around) => !begun.has(around));
      return item?.endsWith("]") ? capped.get(item.slice(0, item.lastIndexOf("["))) : undefined;
    };
  }

  private unreached(): string[] {
    const counts = ([key, step]: [string, PastStep]): boolean =>
      isWork(step) && !step.inherited && !this.reached.has(key) && !this.isCovered(key);
    return [...this.steps].filter(counts).map(([key]) => key);
  }

  /** A key with `#` is a mark, or a call of the gate hook. An older run's rejection is repeated without its `onReject`. */
  private isCovered(key: string): boolean {
    const standsForAll = (path: string): boolean =>
      this.reached.has(path) &&
      this.steps.get(path)?.entry?.hash === "" &&
      this.steps.get(path)?.failure?.code === "approval_rejected";
    return /#[^/]*$/.test(key) || callerOf(key, this.agents) !== undefined || pathsAround(key).some(standsForAll);
  }
}

/** Whether it is a step whose outcome the world decided, and not an item, or a step that holds others. */
const isWork = ({ entry, hash, failure }: PastStep): boolean =>
  entry === undefined ? failure === undefined : hash !== NO_INPUTS && !entry.tolerated;
