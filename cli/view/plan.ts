import type { Plan, PlannedStep, Risk } from "../../client/plan/plan.js";
import { oneLine } from "../print.js";
import { style } from "../style.js";
import { count } from "./format.js";

/** A list that needs no reasons shows this many of its steps. */
const SHOWN_STEPS = 12;
const LABEL_WIDTH = 14;

const riskLabels: Record<Risk, string> = {
  repeats: "would repeat a step that mutates",
  restarts: "would restart an agent's turn",
  fails: "would fail before an open gate",
  drops_compensation: "would drop a pending compensation",
  voids_approval: "would void an approval",
};

const named = ({ step, count: times }: PlannedStep): string => oneLine(step) + (times > 1 ? ` ×${count(times)}` : "");

function rows(label: string, texts: string[]): string[] {
  return texts.map((text, index) => `  ${style.dim((index === 0 ? label : "").padEnd(LABEL_WIDTH))}${text}`);
}

function listed(label: string, steps: PlannedStep[]): string[] {
  if (steps.some(({ why }) => why))
    return rows(
      label,
      steps.map((each) => `${named(each)}: ${oneLine(each.why ?? "")}`),
    );
  const more = steps.length > SHOWN_STEPS ? [`and ${count(steps.length - SHOWN_STEPS)} more`] : [];
  return steps.length === 0 ? [] : rows(label, [[...steps.slice(0, SHOWN_STEPS).map(named), ...more].join(", ")]);
}

/** Returns the lines of a plan, indented. Those of its risks that are not in `unaccepted` are marked as accepted. */
export function planLines(
  { kept, again, added, lacking, gates, risks }: Plan,
  unaccepted?: readonly string[],
): string[] {
  const risk = (each: Plan["risks"][number]): string => {
    const text = `${named(each)}: ${riskLabels[each.risk]}`;
    return unaccepted?.includes(each.step) === false ? `${text} (accepted)` : style.yellow(text);
  };
  const lines = [
    ...listed("kept", kept),
    ...listed("runs again", again),
    ...listed("would run", added),
    ...listed("lacking", lacking),
    ...listed("gates stay", gates.stay),
    ...listed("gates change", gates.change),
    ...listed("gates go", gates.go),
    ...rows("risks", risks.map(risk)),
  ];
  return lines.length > 0 ? lines : ["  no step has run, and none would"];
}

/** Plans that differ only in counts, in values, and in how far their items have come have the same key. */
export function planKey({ kept, again, added, lacking, gates, risks }: Plan): string {
  const lists = [kept, again, added, lacking, gates.stay, gates.change, gates.go, risks];
  return JSON.stringify(lists.map((steps) => steps.map(({ step }) => step).sort()));
}
