import { randomUUID } from "node:crypto";
import { RunError } from "../../contracts/errors.js";
import { getJournal } from "../../storage/journal.js";
import type { ClientContext } from "../context.js";
import { JournalBuilder } from "../follow/journal-builder.js";
import { compare } from "../plan/compare.js";
import type { Plan } from "../plan/plan.js";
import { runPlan } from "../plan/run-plan.js";
import { readOperations } from "../read-operations.js";
import { historyExpired } from "./read-journal.js";
import { Retry, type RetryOptions } from "./retry.js";

/** Returns what a retry with these options would do on the current code. It throws what that retry would fail with. */
export async function planRetry(outer: ClientContext, runId: string, options: RetryOptions = {}): Promise<Plan> {
  const asked = await Retry.of(outer, runId, options);
  const { context, run } = asked;
  const place = options.id === undefined ? await asked.place() : { source: run, id: options.id };
  if ("same" in place) {
    const [first, second] = [runId, place.same.run.workflowId].map((id) => JSON.stringify(id));
    throw new RunError("run_exists", `a retry of ${first} would start nothing, and attach to ${second}`);
  }
  const { source, id } = place;
  const [input, runOptions] = await asked.argumentsFrom(source);
  const { journal } = runOptions.retryOf;
  const planned = {
    id,
    workflow: run.type,
    startedAt: new Date().toISOString(),
    options: runOptions,
    keySeed: randomUUID(),
  };
  const { findings, failure } = await runPlan(context, run, { run: planned, journal, input });
  if (failure !== undefined) throw RunError.from(failure);

  // A retry's journal has only the hashes of inputs, and a plan says how they differ.
  const recent = new JournalBuilder();
  await readOperations(context, [source], recent, (workflowId) => historyExpired(workflowId, "its history"));
  const entries = new Map((await getJournal(context.storage, journal)).entries.map((entry) => [entry.step, entry]));
  return compare(findings, { entries, seen: entries.keys(), inputs: recent.inputs, gates: [], isOpen: false }).plan;
}
