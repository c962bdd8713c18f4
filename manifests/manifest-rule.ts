import { posix, win32 } from "node:path";
import { cronProblem, timeZoneProblem } from "../contracts/cron.js";
import { isRecord, type Json } from "../contracts/json.js";
import { anything, flag, listOf, object, oneOf, type Rule, refined, required } from "../contracts/rules.js";
import type { Manifest } from "./compile/manifest.js";
import { pathTokens } from "./files-driver.js";
import { quoted, suggest } from "./problems.js";
import {
  byKind,
  mapping,
  mappingOf,
  matching,
  name,
  refused,
  refuseIf,
  string,
  textUpTo,
  wholeNumber,
} from "./rules.js";
import { jsonSchema } from "./schema-rule.js";
import { approval, duration, id, mappedValue, objectWithDefaults, retry, riskLevel, steps } from "./step-rule.js";

/** A manifest, with the fields that matter only while it is loaded. */
export interface LoadedManifest extends Manifest {
  entry?: string;
  requires?: { tools?: string[] };
  triggers?: { kind: string; cron?: string; timezone?: string; input?: Json }[];
}

const workspacePath = refined(name, (path: string, walker) => {
  if (posix.isAbsolute(path) || win32.isAbsolute(path) || path.split(/[\\/]/).includes("..")) {
    return walker.error(`${quoted(path)} must be relative to the workspace, and stay inside it`);
  }
  for (const [token] of path.matchAll(/<\w+>/g)) {
    if (!pathTokens.includes(token)) walker.error(`unknown token ${token}. ${suggest(token, pathTokens, "Tokens")}`);
  }
  return path;
});

const files = mappingOf(
  object({ path: required(workspacePath), mode: oneOf("ro", "rw"), contentType: string }),
  refuseIf((key) => /^\.{0,2}$|[\\/\0]/.test(`${key}`), "a key is a file's name, with no folder in it", anything),
);

const runtime = refined(mapping, ({ mode, engine = mode, ...rest }: Record<string, unknown>, walker) => {
  const settings = Object.keys(rest);
  if ((engine === undefined || engine === "in-process") && settings.length === 0) return undefined;
  const wanted = engine === "sandbox" || engine === "subprocess" ? `a ${engine}` : settings.join(", ") || "this engine";
  return walker.error(
    `Perdure cannot provide ${wanted}: drivers run in the worker's own process. Remove this block, and isolate the worker or the driver`,
  );
});

const checkedBy = (problemOf: (text: string) => string | undefined): Rule =>
  refined(name, (text: string, walker) => {
    const problem = problemOf(text.trim());
    return problem === undefined ? text.trim() : walker.error(problem);
  });

const cron = required(checkedBy(cronProblem));

const unsupportedTrigger = (kind: string): Rule =>
  refused(`Perdure has no ${kind} trigger. Start the run from your own handler, with start() of perdure/client`);

const trigger = byKind({
  manual: object({ kind: anything, label: string }),
  schedule: object({ kind: anything, cron, timezone: checkedBy(timeZoneProblem), input: mapping }),
  webhook: unsupportedTrigger("webhook"),
  event: unsupportedTrigger("event"),
});

const capabilities = ["network", "fs.read", "fs.write", "env", "secrets"].map((key): [string, Rule] => [
  key,
  refused(`Perdure neither grants nor limits the capability "${key}": a driver has what its worker has. Remove it`),
]);

const moved = (what: string): Rule =>
  refused(`AIP-15 has moved ${what} out of the manifest: that belongs to a tool's driver`);

const fields = {
  name: required(textUpTo(80)),
  id: required(id),
  description: required(textUpTo(2_000)),
  version: required(matching("a version of three numbers, such as 1.0.0", /^\d+\.\d+\.\d+(-[\w.-]+)?(\+[\w.-]+)?$/)),
  inputs: required(jsonSchema),
  outputs: required(jsonSchema),
  steps,
  result: mappedValue,
  start: name,
  entry: name,
  suspendable: flag,
  triggers: listOf(trigger),
  routines: refused('Perdure does not read AIP-41 routines. Write triggers: [{ kind: schedule, cron: "…" }]'),
  requires: object({ tools: listOf(name), ...Object.fromEntries(capabilities) }),
  approval,
  risk_level: riskLevel,
  timeout_ms: duration,
  max_steps: wholeNumber(1, 1_000),
  retry,
  cost_class: oneOf("trivial", "metered", "expensive"),
  tags: listOf(name),
  metadata: mapping,
  inputsFiles: files,
  outputsFiles: files,
  runtime,
  runner: runtime,
  code: moved("code"),
  run: moved("the command to run"),
  secrets: moved("secrets"),
  network: moved("network rules"),
};

export const manifestRule = refuseIf(
  (value) => !isRecord(value),
  "the front matter must be a mapping, with name, id, description, version, inputs, outputs and steps",
  objectWithDefaults(fields, { steps: [] }),
);
