import { type Command, InvalidArgumentError, Option } from "commander";
import type { StartOptions } from "../client/start.js";
import { defined } from "../contracts/json.js";
import type { NamedBudget, RunOptions } from "../contracts/run-options.js";
import type { Tags } from "../contracts/tags.js";
import { UsageError } from "./exit.js";
import { readData } from "./input/read-data.js";

export type RunOptionFlags = {
  maxCost?: number;
  cacheKey?: string;
  tag?: Tags;
  priority?: number;
  fairnessKey?: string;
  budgetKey?: string;
  budgetUsd?: number;
  budgetPer?: NamedBudget["per"];
  onCapAsk?: string[];
};

export type RunFlags = RunOptionFlags & { input?: string; id?: string; json?: boolean };

export function parseDollars(text: string): number {
  if (/^\$?(\d+\.?\d*|\.\d+)$/.test(text)) return Number(text.replace("$", ""));
  throw new InvalidArgumentError("Give an amount in US dollars, such as 2.50.");
}

/** Adds one `--tag` to those before it. The name ends at the first `=`. */
export function parseTag(text: string, earlier: Tags = {}): Tags {
  const [, name, value] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (name === undefined || value === undefined)
    throw new InvalidArgumentError("Give a name and a value, such as customer=acme.");
  if (Object.hasOwn(earlier, name)) throw new InvalidArgumentError(`A run has one value for the tag "${name}".`);
  return { ...earlier, [name]: value };
}

function parsePriority(text: string): number {
  if (/^[1-5]$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a number from 1, which is served first, to 5.");
}

const parseNames = (text: string, earlier: string[] = []): string[] => [
  ...earlier,
  ...text.split(",").map((name) => name.trim()),
];

const runOptionFlags = (): Option[] => [
  new Option("--max-cost <usd>", "the most that the run may spend, in US dollars").argParser(parseDollars),
  new Option("--on-cap-ask <names>", "at --max-cost, ask these approvers for a new cap").argParser(parseNames),
  new Option("--budget-key <key>", "share one cap with every run that has this key"),
  new Option("--budget-usd <usd>", "that cap, in US dollars").argParser(parseDollars),
  new Option("--budget-per <period>", "the UTC period of that cap (default: for ever)").choices([
    "hour",
    "day",
    "month",
  ]),
  new Option("--cache-key <key>", "reuse what cacheable steps gave in earlier runs with this key"),
  new Option("--tag <name=value>", "a tag by which to find the run; repeat it for more").argParser(parseTag),
  new Option("--priority <1-5>", "when workers are busy, 1 is served first (default: 3)").argParser(parsePriority),
  new Option("--fairness-key <key>", "when workers are busy, each key is served in turn"),
];

/** Adds a flag for each of a run's options. */
export function addRunOptionFlags<C extends Command>(command: C): C {
  for (const option of runOptionFlags()) command.addOption(option);
  return command;
}

/** The flags of a command that starts a run. */
export function addRunFlags(command: Command): Command<[], RunFlags> {
  command
    .option("-i, --input <json|@file|->", "the input: JSON, a JSON or YAML file, or stdin (default: {})")
    .option("--id <run>", "the run's id; if that run exists, use it and start no other");
  return addRunOptionFlags(command).option("--json", "print only the envelope on stdout");
}

export const readInput = async ({ input }: RunFlags): Promise<unknown> =>
  input === undefined ? {} : readData("--input", input);

function budgetOf({ budgetKey: key, budgetUsd: usd, budgetPer: per }: RunOptionFlags): NamedBudget | undefined {
  if (key !== undefined && usd !== undefined) return defined({ key, usd, per });
  if ((key ?? usd ?? per) !== undefined) throw new UsageError("a budget needs both --budget-key and --budget-usd.");
}

export const runOptionsOf = (flags: RunOptionFlags): RunOptions =>
  defined({
    maxTotalCostUsd: flags.maxCost,
    cacheKey: flags.cacheKey,
    tags: flags.tag,
    priority: flags.priority,
    fairnessKey: flags.fairnessKey,
    budget: budgetOf(flags),
    onCap: flags.onCapAsk && { ask: flags.onCapAsk },
  });

export const startOptions = (flags: RunFlags): StartOptions => ({ id: flags.id, ...runOptionsOf(flags) });

/** Says that a run was there already, and names the flags that therefore had no effect. */
export function attachedNotice(flags: RunFlags): string {
  const unused = [new Option("--input"), ...runOptionFlags()]
    .filter((option) => flags[option.attributeName() as keyof RunFlags] !== undefined)
    .map(({ long }) => long);
  return `Attached to the run with this id${unused.length > 0 ? `, so ${unused.join(" and ")} had no effect` : ""}.`;
}
