import { join } from "node:path";
import { zodConverters } from "../../activities/zod-converters.js";
import { isRecord } from "../../contracts/json.js";
import { describeForStandIn } from "../../contracts/json-schema/former.js";
import { isSchema } from "../../contracts/schema.js";
import { withoutFunctions } from "../../definition/approval.js";
import { exportsOf, isContainer, isDriver, isExecutableTool } from "../project/find-definitions.js";
import type { Project, ProjectWorkflow } from "../project/load-project.js";
import { distFolder } from "../project/package-files.js";

const text = JSON.stringify;

/**
 * The names by which generated modules import Perdure's own. An absolute path would end up in the bundle, whose hash
 * would then depend on where it was built.
 */
export const engineModules: Record<string, string> = {
  "perdure:entry": join(distFolder, "workflows/temporal/entry.js"),
  "perdure:definition": join(distFolder, "definition/index.js"),
  "perdure:manifests": join(distFolder, "manifests/compile/index.js"),
  "perdure:graph-schema": join(distFolder, "definition/graphs/build-schema.js"),
  "perdure:stubs": join(distFolder, "worker/bundle/sandbox-stubs.js"),
  "perdure/drivers": join(distFolder, "activities/drivers/index.js"),
};

export const workflowFileName = (index: number): string => `perdure:file-${index}`;

const exported = ({ workflows }: Project): ProjectWorkflow[] =>
  workflows.filter(({ exportName }) => exportName !== undefined);

export const workflowFiles = (project: Project): string[] => [...new Set(exported(project).map(({ file }) => file))];

/** The module from which Temporal takes workflow functions. */
export function entryModule(project: Project): string {
  const files = workflowFiles(project);
  const workflows = exported(project).map(({ file, exportName }) => {
    const module = `require(${text(workflowFileName(files.indexOf(file)))})`;
    return exportName === "default" ? `defaultOf(${module})` : `${module}[${text(exportName)}]`;
  });
  // Parsed, since an object literal would take a key named __proto__ for its prototype.
  const manifests = `JSON.parse(${text(text(project.manifests))})`;
  return `
const { createEntry } = require("perdure:entry");
const { whileLoading } = require("perdure:stubs");
const defaultOf = (exports) => (exports.__esModule ? exports.default : exports);
const workflows = whileLoading(() => [${workflows.join(", ")}]);
workflows.push(...require("perdure:manifests").compileManifests(${manifests}, { workflows }));
// With no prototype, or Temporal would take Object's own function for a workflow named "constructor".
module.exports = Object.assign(Object.create(null), { default: createEntry(workflows, require("perdure:zod-converters")) });`;
}

/** What the sandbox does have of a built-in module. */
const realMembers: Record<string, string> = {
  url: "{ URL, URLSearchParams }",
  util: "{ TextEncoder, TextDecoder }",
};

export function stubModule(name: string): string {
  return `module.exports = require("perdure:stubs").stub(${text(name)}, ${realMembers[name] ?? "{}"});`;
}

/** `perdure` itself: what can run anywhere, and stubs for the in-process host. */
export const perdureModule = `
const { stub } = require("perdure:stubs");
let graphSchema;
module.exports = new Proxy(require("perdure:definition"), {
  get(exports, key) {
    if (key === "TaskGraph") return (graphSchema ??= require("perdure:graph-schema").buildGraphSchema(require("perdure:zod").z));
    return key in exports || typeof key === "symbol" || key === "then" ? exports[key] : stub(key);
  },
});`;

const isTool = (value: unknown): value is Record<string, unknown> =>
  isExecutableTool(value) ||
  (isRecord(value) && typeof value.id === "string" && "inputSchema" in value && "outputSchema" in value);

/** A tool's schemas and its `execute` stay in Node. The sandbox gets the input's JSON Schema, for agents to show. */
function describeTool({ inputSchema, outputSchema: _, ...fields }: Record<string, unknown>, name: string): string {
  const members = [`...${text({ ...fields, approval: withoutFunctions(fields as { id: string }) })}`];
  if (typeof fields.execute === "function") members.push(`execute: stub(${text(`${name}.execute`)})`);
  const { limits } = fields;
  if (isRecord(limits) && typeof limits.key === "function")
    members.push(`limits: { ...${text(limits)}, key: stub(${text(`${name}.limits.key`)}) }`);
  if (isSchema(inputSchema)) {
    const described = describeForStandIn(inputSchema, zodConverters);
    const body =
      described.problem === undefined
        ? `return JSON.parse(${text(text(described.value))});`
        : `throw new Error(${text(described.problem)});`;
    const standIn = `{ validate: (value) => ({ value }), jsonSchema: { input() { ${body} } } }`;
    members.push(`inputSchema: { "~standard": ${standIn}, "~standIn": true }`);
  }
  return `{ ${members.join(", ")} }`;
}

/** Source for the cards and tools in `value`. All else is a stub, because a driver file's constants may be secrets. */
function describeForSandbox(value: unknown, name: string, parents: unknown[] = []): string {
  if (isTool(value)) return describeTool(value, name);
  const describe = (member: unknown, key: string | number): string =>
    describeForSandbox(member, `${name}.${key}`, [...parents, value]);
  if (isDriver(value)) {
    const card = text({ id: value.id, kind: value.kind, cost: value.cost, implements: value.implements });
    return "tools" in value ? `{ ...${card}, tools: ${describe(value.tools, "tools")} }` : card;
  }
  const stub = `stub(${text(name)})`;
  if (!isContainer(value) || parents.includes(value) || parents.length > 2) return stub;
  const members = Object.entries(value).map(([key, member]) => [key, describe(member, key)] as const);
  if (members.length > 0 && members.every(([, source]) => source.startsWith("stub("))) return stub;
  return Array.isArray(value)
    ? `[${members.map(([, source]) => source).join(", ")}]`
    : `{ ${members.map(([key, source]) => `[${text(key)}]: ${source}`).join(", ")} }`;
}

/** Stands in for a `*.driver.ts` file. */
export function driverModule(exports: unknown): string {
  const members = exportsOf(exports).map(
    ([name, value]) => `  [${text(name)}]: ${describeForSandbox(value, `the driver file's export ${name}`)},`,
  );
  return `const { stub } = require("perdure:stubs");\nmodule.exports = {\n  __esModule: true,\n${members.join("\n")}\n};`;
}
