import { existsSync, realpathSync } from "node:fs";
import { resolve } from "node:path";
import type { PayloadCodec } from "@temporalio/common";
import { ProjectError } from "../contracts/errors.js";
import type { Submitter } from "../contracts/graphs/settlement.js";
import type { ServeConfig } from "../contracts/identity.js";
import { isRecord } from "../contracts/json.js";
import type { Limits } from "../contracts/limiter.js";
import { fieldProblems, hasMethods, integerFrom, type Rule, RuleWalker, rule } from "../contracts/rules.js";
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
  /** For `perdure serve`: who may call it, and what they may start. */
  serve?: ServeConfig;
}

const objectOf = (wanted: string, holds: Rule["holds"]): Rule =>
  rule(`an object of ${wanted}`, (value) => isRecord(value) && Object.values(value).every(holds));

const isSubmitter = hasMethods("readStatus", "assignCost", "wake", "claim", "deliver");

const isTokenList = (tokens: unknown): boolean => Array.isArray(tokens) && tokens.every(isRecord);

const rules: Record<keyof Config, Rule> = {
  storage: rule("an object", isRecord),
  codecs: rule("an array of payload codecs", Array.isArray),
  limits: objectOf(
    "limits, by id: { concurrency?: an integer from 1, ratePerSecond?: a number above 0 }",
    (limits) => fieldProblems({ limits }, { limits: limitsRule }).length === 0,
  ),
  submitters: objectOf("stores, by name, each with readStatus, assignCost, wake, claim and deliver", isSubmitter),
  // The handler checks the rest, and may show it, since only the tokens are secret.
  serve: rule(
    "an object, whose tokens are an array of { token, who, can }, and whose authenticate is a function",
    (serve) =>
      isRecord(serve) &&
      isTokenList(serve.tokens ?? []) &&
      (serve.authenticate === undefined || typeof serve.authenticate === "function"),
  ),
  adapters: rule("an object of adapters, by name", isRecord),
  prices: objectOf("prices, by adapter: { input, output } in dollars for a million tokens, or { perTurn }", isPrice),
  contextWindows: objectOf("context windows, by adapter: a number of tokens, from 1", integerFrom(1).holds),
};

const CONFIG_FILES = ["ts", "mts", "js", "mjs"].map((extension) => `perdure.config.${extension}`);

export function defineConfig(config: Config): Config {
  return config;
}

/** Throws a `ProjectError` that names `source` and each faulty key. It shows no key's value, which may be a secret. */
export function checkConfig(config: unknown, source: string): Config {
  if (!isRecord(config)) {
    throw new ProjectError(`${source} must give an object, as defineConfig({ … }) does, not ${describeValue(config)}.`);
  }
  const walker = new RuleWalker();
  walker.checkFields(rules, config);
  const lines = walker.problems.map(({ at: [key], ...problem }) =>
    "rule" in problem
      ? `${source}: "${key}" must be ${problem.rule.wanted}.`
      : `${source} has the unknown key "${key}". Keys: ${listChoices(Object.keys(rules))}.`,
  );
  if (lines.length > 0) throw new ProjectError(lines.join("\n"));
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
  // The loader is imported late, so that a command with no config does not pay for a compiler.
  const { ModuleLoader } = await import("./project/module-loader.js");
  const exports = await new ModuleLoader().load(file);
  const config = isRecord(exports) && exports.__esModule ? exports.default : exports;
  return checkConfig(config, `the default export of ${showFile(file)}`);
}
