import { type Command, InvalidArgumentError } from "commander";
import type { StartOptions } from "../client/start.js";
import { readData } from "./input/read-data.js";

export type RunFlags = {
  input?: string;
  id?: string;
  maxCost?: number;
  cacheKey?: string;
  json?: boolean;
};

export function parseDollars(text: string): number {
  if (/^\$?(\d+\.?\d*|\.\d+)$/.test(text)) return Number(text.replace("$", ""));
  throw new InvalidArgumentError("Give an amount in US dollars, such as 2.50.");
}

/** The flags of a command that starts a run. */
export function addRunFlags(command: Command): Command<[], RunFlags> {
  return command
    .option("-i, --input <json|@file|->", "the input: JSON, a JSON or YAML file, or stdin (default: {})")
    .option("--id <run>", "the run's id; if that run exists, use it and start no other")
    .option("--max-cost <usd>", "the most that the run may spend, in US dollars", parseDollars)
    .option("--cache-key <key>", "reuse what cacheable steps gave in earlier runs with this key")
    .option("--json", "print only the envelope on stdout");
}

export const readInput = async ({ input }: RunFlags): Promise<unknown> =>
  input === undefined ? {} : readData("--input", input);

export const startOptions = ({ id, maxCost, cacheKey }: RunFlags): StartOptions => ({
  id,
  maxTotalCostUsd: maxCost,
  cacheKey,
});

/** Says that a run was there already, and names the flags that therefore had no effect. */
export function attachedNotice({ input, maxCost, cacheKey }: RunFlags): string {
  const flags = Object.entries({ "--input": input, "--max-cost": maxCost, "--cache-key": cacheKey });
  const unused = flags.filter(([, value]) => value !== undefined).map(([flag]) => flag);
  return `Attached to the run with this id${unused.length > 0 ? `, so ${unused.join(" and ")} had no effect` : ""}.`;
}
