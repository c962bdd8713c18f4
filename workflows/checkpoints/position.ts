import type { PlainUndo } from "../../contracts/undo.js";
import { type PackedSites, packSites, unpackSites } from "../children/pack.js";
import { foldUndo, type UndoEntry } from "../compensation.js";
import type { RunContext, Site } from "../context.js";
import { Scope } from "../scope.js";
import type { SavedFrame } from "./frame.js";

/** Where a workflow's steps have got to, with their bindings and what they have left to undo. */
export interface Position {
  scope: Scope;
  frame: SavedFrame;
  undo: UndoEntry[];
}

/** A number is the index of a site. */
type PackedUndo = (PlainUndo | number)[];

/** A number is the index of a site. */
export interface PackedFrame {
  state?: object;
  scopes?: number[];
  /** The site whose scope binds each value to its index. */
  values?: number;
  undos?: PackedUndo[];
  inner: [string, PackedFrame][];
}

/** A {@link Position} as JSON. Its scopes are packed as the scopes of sites, of which the first has the workflow's own. */
export interface PackedPosition {
  sites: PackedSites;
  frame: PackedFrame;
  undo: PackedUndo;
  /** Some frame has compensations in its `undos`. */
  holdsUndo?: true;
  /** Some frame is `unfitForRetry`. */
  unfitForRetry: boolean;
}

const undosIn = ({ state, inner }: SavedFrame): UndoEntry[][] => [
  ...(state?.undos ?? []),
  ...[...inner.values()].flatMap(undosIn),
];

/** Returns all that a position has left to undo. */
export const pendingUndo = ({ undo = [], frame }: Partial<Position>): UndoEntry[] => [
  ...undo,
  ...(frame === undefined ? [] : undosIn(frame).flat()),
];

/** Large values become references, which the next history loads only if it reads them. */
export async function packPosition(ctx: RunContext, top: SavedFrame): Promise<PackedPosition> {
  const sites: Site[] = [ctx];
  const siteOf = (scope: Scope): number => sites.push({ ...ctx, scope }) - 1;
  let unfitForRetry = false;
  const held = new Map<UndoEntry[], UndoEntry[]>();
  for (const list of undosIn(top)) held.set(list, await foldUndo(ctx, list));
  const packUndo = (list: UndoEntry[]): PackedUndo =>
    list.map((entry) => ("site" in entry ? sites.push(entry.site) - 1 : entry));
  const packFrame = ({ state, inner }: SavedFrame): PackedFrame => {
    const { scopes, values, undos, ...json } = state ?? {};
    unfitForRetry ||= state?.unfitForRetry === true;
    const bound = new Scope();
    for (const [index, value] of values?.entries() ?? []) if (value !== undefined) bound.set(String(index), value);
    return {
      state: state && json,
      scopes: scopes?.map(siteOf),
      values: values && siteOf(bound),
      undos: undos?.map((list) => packUndo(held.get(list) as UndoEntry[])),
      inner: [...inner].map(([key, frame]) => [key, packFrame(frame)]),
    };
  };
  const frame = packFrame(top);
  const undo = packUndo(await foldUndo(ctx, ctx.undo));
  const holdsUndo = [...held.values()].some((list) => list.length > 0) || undefined;
  return { sites: await packSites(ctx, sites), frame, undo, holdsUndo, unfitForRetry };
}

export function unpackPosition(packed: PackedPosition): Position {
  const sites = unpackSites(packed.sites);
  const scopeAt = (index: number): Scope => (sites[index] as Site).scope;
  const unpackUndo = (list: PackedUndo): UndoEntry[] =>
    list.map((entry) => (typeof entry === "number" ? { site: sites[entry] as Site } : entry));
  const unpackFrame = ({ state, scopes, values, undos, inner }: PackedFrame): SavedFrame => {
    const bound = values === undefined ? [] : Object.assign([], Object.fromEntries(scopeAt(values).own));
    return {
      state: state && { ...state, scopes: scopes?.map(scopeAt), values: bound, undos: undos?.map(unpackUndo) },
      inner: new Map(inner.map(([key, frame]) => [key, unpackFrame(frame)])),
    };
  };
  return {
    scope: scopeAt(0),
    frame: unpackFrame(packed.frame),
    undo: unpackUndo(packed.undo),
  };
}
