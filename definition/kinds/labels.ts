import type { Selector } from "../step.js";

export const atOnce = (most: number): string => (most === 0 ? "all at once" : `${most} at a time`);

/** Says what a gate waits for, and for how long. */
export function within(names: readonly string[] | undefined, timeoutMs: number | Selector<number> | undefined): string {
  const time = typeof timeoutMs === "function" ? "with a deadline" : timeoutMs && `within ${showDuration(timeoutMs)}`;
  return [names?.join(" or "), time].filter(Boolean).join(", ");
}

const units = { d: 86_400_000, h: 3_600_000, min: 60_000, s: 1000 };

export function showDuration(ms: number): string {
  const [unit, size] = Object.entries(units).find(([, size]) => ms % size === 0) ?? ["ms", 1];
  return `${ms / size} ${unit}`;
}
