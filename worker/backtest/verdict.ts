import type { Ended, RunVerdict } from "../../contracts/backtest.js";
import { type Difference, differences } from "../../contracts/differences.js";
import { defined, isRecord, type Json, type JsonObject } from "../../contracts/json.js";
import { wireBytes } from "../../contracts/values.js";
import type { Storage } from "../../storage/storage.js";
import { resolveValue } from "../../storage/values.js";
import { valueOrPreview } from "../../workflows/execution/preview.js";
import type { Divergence, Rerun } from "./rerun.js";

/** A report holds a verdict for each run, so each keeps this much of a value, and this many steps. */
const KEPT = { bytes: 8_192, steps: 20 };

type Finding = Pick<RunVerdict, "verdict" | "reason" | "step" | "differences" | "change" | "before" | "after">;

/** The copy holds on to nothing of a larger text that the value was cut from. */
const kept = (wire: Json | undefined): Json | undefined =>
  wire === undefined ? wire : JSON.parse(JSON.stringify(valueOrPreview({ wire, bytes: wireBytes(wire) }, KEPT.bytes)));

const keptEnding = (ended: Ended): Ended => defined({ ...ended, output: kept(ended.output) });

const keptDifferences = (before: Json | undefined, after: Json | undefined): Difference[] =>
  differences(before, after).map((each) => defined({ ...each, before: kept(each.before), after: kept(each.after) }));

/** Gives a step's inputs the names that its definition has for them. The fields of a tool's input stand alone. */
function named(kind: string | undefined, inputs: Json, other: Json): Json {
  if (kind === "sleep" && !isRecord(inputs)) return { [typeof inputs === "number" ? "durationMs" : "until"]: inputs };
  if (kind === "approval" && Array.isArray(inputs)) {
    const [prompt = null, approvers = null, artifacts = null, value = null, people] = inputs;
    return { prompt, approvers, artifacts, value, ...(people as JsonObject) };
  }
  if (kind !== "tool" || !isRecord(inputs) || !isRecord(other)) return inputs;
  const [{ input, ...call }, { input: otherInput, ...otherCall }] = [inputs as JsonObject, other as JsonObject];
  const isOnlyInput = differences(call, otherCall, 1).length === 0;
  return isOnlyInput && isRecord(input) && isRecord(otherInput) ? (input as Json) : inputs;
}

async function diverged(rerun: Rerun, divergence: Divergence, storage: Storage): Promise<Finding> {
  const { step, kind, inputs = null, recorded, reason } = divergence;
  const at = (why: string): Finding => ({ verdict: "diverged", step, reason: why });
  if (reason !== undefined) return at(reason);
  if (recorded === undefined) return at("the old run has no such step");
  if (await rerun.steps.matches(recorded, { step, inputs })) return at("the old run did not finish it");
  if (recorded.inputs === undefined) {
    rerun.unrecorded.add("more than a hash of the input that differs");
    return at("its input differs");
  }
  const [before, after] = await Promise.all([resolveValue(storage, recorded.inputs), resolveValue(storage, inputs)]);
  const found = keptDifferences(named(kind, before, after), named(kind, after, before));
  return { ...at("its input differs"), differences: found };
}

async function resolved(ended: Ended, storage: Storage): Promise<Ended> {
  return ended.output === undefined ? ended : { ...ended, output: await resolveValue(storage, ended.output) };
}

/** Returns how two endings differ, if they do. */
function changeOf(before: Ended, after: Ended): Omit<Finding, "verdict"> | undefined {
  const step = after.error?.step ?? before.error?.step;
  if (before.status !== after.status) {
    const found = keptDifferences({ status: before.status }, { status: after.status });
    const why = after.error === undefined ? "" : `, with ${after.error.code}`;
    return { change: "status", reason: `the run ends as ${after.status}${why}`, step, differences: found };
  }
  const inOutput = keptDifferences(before.output, after.output);
  if (inOutput.length > 0) return { change: "output", reason: "the output differs", differences: inOutput };
  const inError = keptDifferences(before.error, after.error);
  return inError.length > 0 ? { change: "error", reason: "the error differs", step, differences: inError } : undefined;
}

async function ended(rerun: Rerun, end: Ended, storage: Storage): Promise<Finding> {
  const { past, steps, waited, live } = rerun;
  const [before, after] = await Promise.all([resolved(past.ended, storage), resolved(end, storage)]);
  const [[unused], [asked]] = [steps.unused(), live?.paths ?? []];
  const change =
    changeOf(before, after) ??
    (unused === undefined ? undefined : ({ change: "calls", reason: "it is no longer taken", step: unused } as const));
  // A step that waited, and was cut short, is new if the old run went another way there, or was not cut short so.
  const fresh = steps.firstInserted(waited) ?? waited.find(({ excused, recorded }) => change && !excused && !recorded);
  if (fresh !== undefined) return diverged(rerun, fresh, storage);

  const endings = { before: keptEnding(before), after: keptEnding({ ...after, cost_usd: live && after.cost_usd }) };
  if (change !== undefined) return { verdict: "changed", ...change, ...endings };
  if (asked === undefined) return { verdict: "same" };
  return {
    verdict: "changed",
    change: "agents",
    reason: "it was asked anew, and the ending is the same",
    step: asked,
    ...endings,
  };
}

/** Judges how a rerun has ended. */
export async function verdictOf(
  rerun: Rerun,
  end: Ended | Divergence,
  storage: Storage,
): Promise<Omit<RunVerdict, "run_id">> {
  const finding = await ("status" in end ? ended(rerun, end, storage) : diverged(rerun, end, storage));
  const unused = finding.verdict === "changed" ? rerun.steps.unused().slice(0, KEPT.steps) : [];
  const agents = ((await rerun.live?.report(storage)) ?? []).map((agent) =>
    defined({ ...agent, before: agent.before && keptEnding(agent.before), after: keptEnding(agent.after) }),
  );
  const unlessEmpty = <T>(list: T[]): T[] | undefined => (list.length === 0 ? undefined : list);
  return defined({
    ...finding,
    unused_steps: unlessEmpty(unused),
    unrecorded: unlessEmpty([...rerun.unrecorded]),
    agents: unlessEmpty(agents),
  });
}
