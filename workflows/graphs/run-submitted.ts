import { RunError } from "../../contracts/errors.js";
import { anything, fieldProblems, required, rule } from "../../contracts/field-rules.js";
import { requireValidGraph } from "../../contracts/graphs/check-graph.js";
import type { GraphStep } from "../../contracts/graphs/step.js";
import {
  prepareSubmission,
  requireSubmittable,
  SUBMITTED_GRAPH,
  type Submission,
  submissionRules,
} from "../../contracts/graphs/submission.js";
import { isRecord } from "../../contracts/json.js";
import { readRunOptions } from "../../contracts/run-options.js";
import type { Workflow } from "../../contracts/workflow.js";
import { perform } from "../calls/retrying.js";
import { followAddress } from "../children/follow-address.js";
import { inside, type Place } from "../place.js";
import type { RootArguments } from "../run-root.js";
import { runGraphRoot } from "./graph-root.js";
import { runGraph } from "./run-graph.js";
import { storeSubmitter } from "./store-submitter.js";

/** Addresses start at a workflow, so a graph that no workflow has submitted gets this one. It is never run. */
export function submittedGraphWorkflow(workflows: readonly Workflow[]): Workflow {
  return { id: SUBMITTED_GRAPH, steps: [{ kind: "graph", id: "graph", graph: (b) => b.input as never, workflows }] };
}

function readSubmission(input: unknown): Submission {
  const rules = { v: required(rule("1", (value) => value === 1)), graph: anything, ...submissionRules };
  const problems = fieldProblems(isRecord(input) ? input : {}, rules);
  if (problems.length > 0) throw new RunError("input_invalid", `the submission: ${problems.join("; ")}`);
  requireSubmittable(input as Submission);
  return input as Submission;
}

/** Runs a graph that an application has submitted, and settles it with a record in the application's store. */
export function runSubmitted(root: Place, args: RootArguments): Promise<void> {
  const { run, lifetime } = root.execution;
  const place = inside(root, ["steps", 0]);
  return runGraphRoot(place, async () => {
    run.options = { ...run.options, ...readRunOptions(args.options) };
    const { graph, submitter, concurrency } = readSubmission(args.input());
    const { store, id: submitterId } = submitter;
    const tools = [...new Set(graph.tasks.flatMap((task) => (task.kind === "tool" ? [task.tool] : [])))];
    const { routes, ids } = await perform({ ...place, cancellation: lifetime }, prepareSubmission, { store, tools });

    const { continuation = "message" } = graph;
    return runGraph(place, { submitter: storeSubmitter(place, store), submitterId, continuation }, async () => {
      const { workflows = [] } = await followAddress<GraphStep>(place);
      requireValidGraph(graph, { tools: ids, workflows: workflows.map(({ id }) => id) });
      return { graph, settings: { tools: routes, workflows, concurrency } };
    });
  });
}
