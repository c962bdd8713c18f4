// To follow a journal is to run new code over an old run's past. A backtest and an upgrade's plan do that and nothing
// else, and an upgraded run does it until it has caught up.
//
// A retry reuses only what succeeded and still stands. A follower repeats all that happened: failures, rejections, the
// winners of races, and compensations. So runs note those too, under keys that a retry passes over.

import type { Generated } from "./agents/model-call.js";
import type { TurnPoint } from "./agents/thread.js";
import { digestJson } from "./digest-json.js";
import type { Failure } from "./errors.js";
import type { BegunTurn, Journal, JournalEntry, Sought } from "./journal.js";
import type { Json } from "./json.js";
import { operation } from "./operations.js";
import type { ChildUndo } from "./undo.js";
import type { Encoded } from "./values.js";

/** What every workflow of a run knows of the journal that the run follows. */
export interface Following {
  /** The SHA-256 of the stored {@link FollowedJournal}. */
  journal: string;
  /** Spares the lookups that are bound to find nothing. Without it, every step is looked up. */
  reach?: Reach;
  /** Present if the run goes on from the journal, and does not only repeat it. */
  upgrade?: {
    /** Counts the run's upgrades from 1. */
    number: number;
    /** The finished steps that may run again. */
    accepted: string[];
    /** The journal has compensations that are still to run. */
    hasUndo?: true;
  };
}

/** Whether the world, and not the code, decides the outcome of a step of this kind. */
export const isWork = (kind: string): boolean => ["tool", "agent", "approval", "suspend", "sleep"].includes(kind);

/** A history that lacks this change has none of the notes that only a follower reads. */
export const NOTES_FOR_FOLLOWERS = "perdure-notes-for-followers";

/**
 * What a follower may ask about a path, beside the step's output. A run notes the first four as they happen. An upgrade
 * adds the others, from what was under way.
 */
export type Aspect =
  | "stopped"
  | "approval"
  | "cost"
  | `answer${number}`
  | `reply${number}.${number}`
  | "gate"
  | "sleep"
  | "permit"
  | "began"
  | "spent"
  | "carries"
  | `lacking${string}`
  | "compensable";

export const aspectOf = (path: string, aspect: Aspect): string => `${path}#${aspect}`;

/** The aspect, of the run as a whole, that has the path of a finished step with these inputs which the new code lacks. */
export const lackingAspect = (inputs: Json): Aspect => `lacking${digestJson(inputs)}`;

export const isForFollowers = (key: string): boolean => /#(stopped|approval|cost|answer\d+)$/.test(key);

/** How a step has ended that gave nothing to reuse. A stopped entry has this as JSON text. */
export interface NotedStop {
  failure?: Failure;
  /** Without a `failure`: what an `end` step gave, or a decision that a retry would ask for again. */
  output?: Encoded;
  ended?: true;
  /** A conversation that has failed leaves its session bound, for a `catch` to go on from. */
  sessions?: [key: string, value: Encoded][];
}

/** With `stopped`, the step gave nothing that a retry could reuse, and `output` says how it ended. */
export type FollowedEntry = JournalEntry & { stopped?: true };

export interface FollowedJournal extends Pick<Journal, "v" | "keySeeds"> {
  entries: FollowedEntry[];
  turns?: FollowedTurn[];
  /** The compensations that were pending, oldest first. */
  undo?: ChildUndo[];
}

/** A reply in a turn that an upgrade found open. Its entry has this as JSON text. */
export type FollowedReply = Generated & { thread?: string };

export const isReplyKey = (key: string): boolean => /#reply\d+\.\d+$/.test(key);

export type FollowedTurn = BegunTurn & { resumes?: TurnPoint };

export interface Followed {
  entry?: FollowedEntry;
  /** The journal has an entry for other inputs, of a step that had succeeded or of one that had not. */
  other?: "succeeded" | "stopped";
  keySeed?: string;
  turn?: FollowedTurn;
  /** The journal has something at this path, or inside it. */
  reached?: true;
}

export const followJournal = operation<{ journal: string; steps: Sought[] }, Followed[]>("perdure.follow");

/** Returns those of a journal's pending compensations that are `under` one of these paths, and under none of `except`. */
export const readInheritedUndo = operation<{ journal: string; under: string[]; except: string[] }, ChildUndo[]>(
  "perdure.inherited",
);

/** By path, up to its first index: the highest index that the journal has there, or -1. */
export type Reach = [path: string, index: number][];

/** A reach is in the argument of every child, so a journal with more places than this goes without. */
const MOST_PLACES = 300;

/** Returns the path of the step that a journal's key is about. */
export const pathOfKey = (key: string): string => key.replace(/\/?#[^#]*$/, "");

/** Returns `path`, and the paths of all that is around it, the innermost first. */
export function pathsAround(path: string): string[] {
  return [...path.matchAll(/[/[]|$/g)].map(({ index }) => path.slice(0, index)).reverse();
}

function placeOf(key: string): Reach[number] {
  const path = pathOfKey(key);
  const first = /\[(\d+)\]/.exec(path);
  return first === null ? [path, -1] : [path.slice(0, first.index), Number(first[1])];
}

export function reachOf(keys: Iterable<string>): Reach | undefined {
  const highest = new Map<string, number>();
  for (const key of keys) {
    const [place, index] = placeOf(key);
    highest.set(place, Math.max(index, highest.get(place) ?? -1));
    for (const path of pathsAround(place)) if (!highest.has(path)) highest.set(path, -1);
    if (highest.size > MOST_PLACES) return undefined;
  }
  return [...highest];
}

/** Whether a journal with this reach may have something at `key`, or inside it. */
export function mayReach(reach: ReadonlyMap<string, number>, key: string): boolean {
  const [place, index] = placeOf(key);
  return index <= (reach.get(place) ?? Number.NEGATIVE_INFINITY);
}
