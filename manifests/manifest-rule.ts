import { posix, win32 } from "node:path";
import { isRecord, type Json } from "../contracts/json.js";
import type { Manifest } from "./compile/manifest.js";
import { pathTokens } from "./files-driver.js";
import { quoted, suggest } from "./problems.js";
import {
  boolean,
  fields,
  integer,
  listOf,
  mapping,
  mappingOf,
  matching,
  name,
  oneOf,
  type Rule,
  refused,
  string,
  text,
} from "./rules.js";
import { jsonSchema } from "./schema-rule.js";
import { approval, duration, id, mappedValue, retry, riskLevel, step } from "./step-rule.js";
import { routines, trigger } from "./triggers.js";

/** A manifest, with the fields that matter only while it is loaded. */
export interface LoadedManifest extends Manifest {
  entry?: string;
  requires?: { tools?: string[] };
  triggers?: { kind: string; cron?: string; timezone?: string; input?: Json }[];
}

const workspacePath: Rule = (value, at, report) => {
  if (name(value, at, report) === undefined) return undefined;
  const path = value as string;
  if (posix.isAbsolute(path) || win32.isAbsolute(path) || path.split(/[\\/]/).includes("..")) {
    return report.error(at, `${quoted(path)} must be relative to the workspace, and stay inside it`);
  }
  for (const [token] of path.matchAll(/<\w+>/g)) {
    if (!pathTokens.includes(token))
      report.error(at, `unknown token ${token}. ${suggest(token, pathTokens, "Tokens")}`);
  }
  return path;
};

const files: Rule = (value, at, report) => {
  for (const key of isRecord(value) ? Object.keys(value) : []) {
    if (/^\.{0,2}$|[\\/\0]/.test(key)) report.error([...at, key], "a key is a file's name, with no folder in it");
  }
  return mappingOf(fields({ path: workspacePath }, { mode: oneOf("ro", "rw"), contentType: string }))(
    value,
    at,
    report,
  );
};

const runtime: Rule = (value, at, report) => {
  if (!isRecord(value)) return mapping(value, at, report);
  const { mode, engine = mode, ...rest } = value;
  if ((engine === undefined || engine === "in-process") && Object.keys(rest).length === 0) return undefined;
  const wanted =
    engine === "sandbox"
      ? "a sandbox"
      : engine === "subprocess"
        ? "a subprocess"
        : Object.keys(rest).join(", ") || "this engine";
  return report.error(
    at,
    `Perdure cannot provide ${wanted}: drivers run in the worker's own process. Remove this block, and isolate the worker or the driver`,
  );
};

const moved = (what: string): Rule =>
  refused(`AIP-15 has moved ${what} out of the manifest: that belongs to a tool's driver`);

const rule = fields(
  {
    name: text(80),
    id,
    description: text(2_000),
    version: matching("a version of three numbers, such as 1.0.0", /^\d+\.\d+\.\d+(-[\w.-]+)?(\+[\w.-]+)?$/),
    inputs: jsonSchema,
    outputs: jsonSchema,
    steps: listOf(step, 1),
  },
  {
    result: mappedValue,
    start: name,
    entry: name,
    suspendable: boolean,
    triggers: listOf(trigger),
    routines,
    requires: fields(
      {},
      {
        tools: listOf(name),
        ...Object.fromEntries(
          ["network", "fs.read", "fs.write", "env", "secrets"].map((capability) => [
            capability,
            refused(
              `Perdure neither grants nor limits the capability "${capability}": a driver has what its worker has. Remove it`,
            ),
          ]),
        ),
      },
    ),
    approval,
    risk_level: riskLevel,
    timeout_ms: duration,
    max_steps: integer(1, 1_000),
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
  },
);

export const manifestRule: Rule = (value, at, report) =>
  isRecord(value)
    ? { steps: [], ...(rule(value, at, report) as object) }
    : report.error(
        at,
        "the front matter must be a mapping, with name, id, description, version, inputs, outputs and steps",
      );
