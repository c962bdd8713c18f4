import type { Json } from "../../contracts/json.js";
import type { Spend } from "../../contracts/spend.js";
import type { UndoEntry } from "../compensation.js";

/** What a workflow's steps have begun, and keep on their stacks. They list it here too, for an upgrade to find. */
export class UnderWay {
  /** By path. */
  readonly sleeps = new Map<string, { since: number; wake: number }>();
  readonly turns = new Map<string, { inputs(): Json; external: boolean }>();
  /** What each agent step and graph has spent so far. */
  readonly spent = new Map<string, () => Spend>();
  /** The compensations that are pending, in whichever list, oldest first. */
  readonly undo = new Set<UndoEntry>();
  /** The path of each call. */
  readonly calls = new Map<Promise<unknown>, string>();
  /** How many of those have not begun, since they wait for a permit or for a pause to end. */
  queuedCalls = 0;
  /** How many lists of compensations or `finally` steps are running. */
  unwinding = 0;
}
