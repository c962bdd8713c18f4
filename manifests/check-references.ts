import { isRecord, type Json } from "../contracts/json.js";
import { type FieldPath, listReferences, type Reference } from "../contracts/references.js";
import { FS_ROOT, hasFiles } from "./compile/files.js";
import type { Manifest, ManifestStep } from "./compile/manifest.js";
import { parseExpression, referencesOf } from "./compile/parse-expression.js";
import { allSteps } from "./compile/routes.js";
import { nearest, type ProblemReport, quoted, suggest, unknownName } from "./problems.js";
import { traceVisibility, type Visibility } from "./visibility.js";

const mappedFields = [
  "inputs",
  "over",
  "prompt",
  "artifacts",
  "adapter",
  "system",
  "cwd",
  "files",
  "context",
  "settings",
];

/** Checks every reference and expression against the steps that can have run by then. */
export function checkReferences(manifest: Manifest, report: ProblemReport): void {
  const steps = new Map(allSteps(manifest.steps).map((step) => [step.id, step]));

  const checkReference = (reference: Reference, at: FieldPath, visible: Visibility): void => {
    if (reference.root === "input") {
      const injected = reference.fields[0] === FS_ROOT && hasFiles(manifest);
      if (!injected) checkFields(manifest.inputs, "$input", reference.fields, at, report);
    } else if (reference.root !== "steps") {
      if (!visible.inItem) report.error(at, `$${reference.root} exists only in the steps of a map`);
    } else {
      const id = reference.step;
      const source = steps.get(id);
      if (source === undefined) report.error(at, unknownName("step", id, steps.keys(), "Steps"));
      else if (!visible.canRead(id))
        report.error(at, `the step "${id}" cannot have run by then${whyUnreadable(id, steps, visible)}`);
      else checkFields(outputSchemaOf(source), `$steps.${id}`, reference.fields, at, report);
    }
  };

  const checkValue = (value: unknown, at: FieldPath, visible: Visibility): void => {
    for (const found of listReferences(value, at)) {
      if (found.problem !== undefined) report.error(found.at, found.problem);
      else checkReference(found.value, found.at, visible);
    }
    warnOfInterpolation(value, at, report);
  };

  const checkCondition = (source: string | boolean | undefined, at: FieldPath, visible: Visibility): void => {
    const parsed = parseExpression(source ?? true);
    if (parsed.problem !== undefined) report.error(at, `this expression cannot be read: ${parsed.problem}`);
    else for (const reference of referencesOf(parsed.value)) checkReference(reference, at, visible);
  };

  const { traced, atEnd } = traceVisibility(manifest, report);
  for (const { step, at, visible, afterBody } of traced) {
    for (const [field, value] of Object.entries(step)) {
      if (mappedFields.includes(field)) checkValue(value, [...at, field], visible);
    }
    if (step.kind === "loop") checkCondition(step.while, [...at, "while"], afterBody);
    if (step.kind === "branch") {
      step.branches.forEach(
        ({ when }, index) => void checkCondition(when, [...at, "branches", index, "when"], visible),
      );
    }
    if (step.kind === "agent" && (step.adapter ?? step.session_ref) === undefined) {
      report.error([...at, "adapter"], 'is required, unless "session_ref" names a conversation to continue');
    }
    if (step.kind === "agent" && step.result && (step.outputs ?? step.max_retries) !== undefined) {
      report.error([...at, "result"], 'says what the reply is, so it cannot go with "outputs" or "max_retries"');
    }
    // In a loop an agent may continue its own session, and so may name itself.
    if (step.kind === "agent" && step.session_ref !== undefined) {
      const field = [...at, "session_ref"];
      checkReference({ root: "steps", step: step.session_ref, fields: [] }, field, visible);
      if ((steps.get(step.session_ref)?.kind ?? "agent") !== "agent") report.error(field, "must name an agent step");
    }
  }
  checkValue(manifest.result, ["result"], atEnd);
}

function whyUnreadable(id: string, steps: Map<string, ManifestStep>, visible: Visibility): string {
  const contains = (step: ManifestStep): boolean =>
    step.kind === "map" && allSteps(step.steps).some((inner) => inner.id === id);
  const map = [...steps.values()].find((step) => contains(step) && visible.canRead(step.id));
  return map === undefined ? "" : `: it runs once for each item of "${map.id}". Read $steps.${map.id}`;
}

/** Returns a JSON Schema for what is known of a step's output before it runs. */
function outputSchemaOf(step: ManifestStep): Json | undefined {
  const only = (properties: Record<string, Json>): Json => ({ properties, additionalProperties: false });
  if (step.kind === "parallel") return only(Object.fromEntries(step.branches.flatMap(({ id }) => [[id, true]])));
  if (step.kind === "agent" && step.result)
    return only({ sessionId: true, body: true, result_ir: true, findings: true, verdict: true });
  if (step.kind === "agent")
    return only({ sessionId: true, ...(step.outputs ? { output: step.outputs } : { text: true }) });
  return step.kind === "suspend" ? undefined : step.outputs;
}

/** A field that its schema rules out is an error. One that is merely undeclared is a warning, if it looks misspelt. */
function checkFields(
  schema: Json | undefined,
  name: string,
  [field, ...rest]: string[],
  at: FieldPath,
  report: ProblemReport,
): void {
  if (field === undefined || !isRecord(schema) || !isRecord(schema.properties) || schema.patternProperties) return;
  const declared = Object.keys(schema.properties);
  if (declared.includes(field)) {
    checkFields(schema.properties[field], `${name}.${field}`, rest, at, report);
  } else if (schema.additionalProperties === false) {
    report.error(at, `${name} has no field ${quoted(field)}. ${suggest(field, declared, "Fields")}`);
  } else if (field === "outputs" || nearest(field, declared) !== undefined) {
    report.warn(at, `${name} declares no field ${quoted(field)}. ${suggest(field, declared, "Fields")}`);
  }
}

function warnOfInterpolation(value: unknown, at: FieldPath, report: ProblemReport): void {
  if (typeof value === "string" && /^[^$].*\$(input|steps|item)\./s.test(value)) {
    report.warn(at, "this is passed on as it is written: a reference inside other text is not replaced");
  } else if (typeof value === "object" && value !== null && (value as { kind?: unknown }).kind !== "literal") {
    for (const [key, member] of Object.entries(value)) {
      warnOfInterpolation(member, [...at, Array.isArray(value) ? Number(key) : key], report);
    }
  }
}
