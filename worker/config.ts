import { existsSync, realpathSync } from "node:fs";
import { resolve } from "node:path";
import type { PayloadCodec } from "@temporalio/common";
import { ProjectError } from "../contracts/errors.js";
import { isSubmitter, type Submitter } from "../contracts/graphs/settlement.js";
import { isRecord } from "../contracts/json.js";
import type { Limits } from "../contracts/limiter.js";
import { fieldProblems } from "../contracts/rules.js";
import { describeValue, listChoices } from "../contracts/text.js";
import { type AgentConfig, isPrice } from "../definition/agent-config.js";
import { limitsRule } from "../definition/tool-rules.js";
import type { StorageConfig } from "../storage/index.js";
import { showFile } from "./project/show-file.js";

/** What `perdure.config.ts` exports by default. */
export interface Config extends AgentConfig {
  /** Where large values, the cache and bundles are kept. Default: a folder under the home. */
  storage?: StorageConfig;
  /** Applied to every payload, by workers and by the command line. */
  codecs?: PayloadCodec[];
  /** By the id of a tool or an adapter. Each replaces the `limits` of that definition. */
  limits?: Record<string, Limits>;
  /** The application's stores of submitters, by name, for `client.submitGraph`. */
  submitters?: Record<string, Submitter>;
}

const shapes: Record<keyof Config, [expected: string, matches: (value: unknown) => boolean]> = {
  storage: ["an object", isRecord],
  codecs: ["an array of payload codecs", Array.isArray],
  limits: [
    "an object of limits, by id: { concurrency?: an integer from 1, ratePerSecond?: a number above 0 }",
    (value) =>
      isRecord(value) &&
      Object.values(value).every((limits) => fieldProblems({ limits }, { limits: limitsRule }).length === 0),
  ],
  submitters: [
    "an object of stores, by name, each with readStatus, assignCost, wake, claim and deliver",
    (value) => isRecord(value) && Object.values(value).every(isSubmitter),
  ],
  adapters: ["an object of adapters, by name", isRecord],
  prices: [
    "an object of prices, by adapter: { input, output } in dollars for a million tokens, or { perTurn }",
    (value) => isRecord(value) && Object.values(value).every(isPrice),
  ],
};

const CONFIG_FILES = ["ts", "mts", "js", "mjs"].map((extension) => `perdure.config.${extension}`);

export function defineConfig(config: Config): Config {
  return config;
}

export function checkConfig(config: unknown, place: string): Config {
  if (!isRecord(config)) {
    throw new ProjectError(`${place} must give an object, as defineConfig({ … }) does, not ${describeValue(config)}.`);
  }
  for (const [key, value] of Object.entries(config)) {
    if (!Object.hasOwn(shapes, key)) {
      throw new ProjectError(`${place} has the unknown key "${key}". Keys: ${listChoices(Object.keys(shapes))}.`);
    }
    const [expected, matches] = shapes[key as keyof Config];
    // The value is not shown, since it may be a secret in the wrong place.
    if (value !== undefined && !matches(value)) throw new ProjectError(`${place}: "${key}" must be ${expected}.`);
  }
  return config;
}

export interface ConfigLocation {
  /** Where to look. Default: the working folder. */
  cwd?: string;
  /** A file to read in place of `perdure.config.ts`. It must exist. */
  path?: string;
}

export function findConfigFile({ cwd = process.cwd(), path }: ConfigLocation = {}): string | undefined {
  const found = (path === undefined ? CONFIG_FILES : [path]).map((name) => resolve(cwd, name)).find(existsSync);
  if (found === undefined && path !== undefined) throw new ProjectError(`the config file ${path} does not exist.`);
  return found && realpathSync(found);
}

/** Reads `perdure.config.ts`, `.js` or `.mjs`. With no such file, the config is empty. */
export async function loadConfig(location: ConfigLocation = {}): Promise<Config> {
  const file = findConfigFile(location);
  if (file === undefined) return {};
  // Imported late, so that a command with no config does not pay for a compiler.
  const { ModuleLoader } = await import("./project/module-loader.js");
  const exports = await new ModuleLoader().load(file);
  const config = isRecord(exports) && exports.__esModule ? exports.default : exports;
  return checkConfig(config, `the default export of ${showFile(file)}`);
}
