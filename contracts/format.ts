// How the terminal and the console write numbers, times and costs.
import type { Envelope } from "./envelope.js";

export const count = (number: number): string => number.toLocaleString("en-US");

export const plural = (number: number, noun: string): string => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  const days = Math.floor(hours / 24);
  if (hours === 0) return `${minutes} min ${seconds % 60} s`;
  return days === 0 ? `${hours} h ${minutes % 60} min` : `${days} d ${hours % 24} h`;
}

/** How long something took, or has taken so far. */
export function elapsed({ started_at, ended_at }: { started_at?: string; ended_at?: string }): string {
  const ms = (ended_at === undefined ? Date.now() : Date.parse(ended_at)) - Date.parse(started_at ?? "");
  return Number.isNaN(ms) ? "" : duration(ms);
}

/** Joins the parts that are not empty. */
export const facts = (...all: (string | false | undefined)[]): string => all.filter(Boolean).join(" · ");

export const dollars = (cost: number): string => `$${cost.toFixed(cost >= 1 ? 2 : cost >= 0.0001 ? 4 : 6)}`;

/** What a run has cost, and the tokens that it has used. Empty for a run that has used none. */
export function spending({ metadata: { cost_usd: cost, usage } }: Envelope): string {
  const tokens = usage !== undefined && usage.input_tokens + usage.output_tokens > 0;
  return facts(
    cost ? dollars(cost) : undefined,
    tokens && `${count(usage.input_tokens)} tokens in, ${count(usage.output_tokens)} out`,
  );
}
