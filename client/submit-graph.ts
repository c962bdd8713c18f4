import type { TaskGraph } from "../contracts/graphs/graph.js";
import { SUBMITTED_GRAPH, type Submission } from "../contracts/graphs/submission.js";
import { defined } from "../contracts/json.js";
import { anything, checkOptions } from "../contracts/rules.js";
import { runOptionRules } from "../contracts/run-options.js";
import { requireSubmittable, submissionRules } from "../definition/graphs/check-submission.js";
import type { ClientContext } from "./context.js";
import { type Started, type StartOptions, start } from "./start.js";

export type SubmitGraphOptions = Pick<Submission, "submitter" | "allow" | "concurrency"> &
  Omit<StartOptions, "cacheKey" | "retryOf">;

const { cacheKey: _, ...graphOptionRules } = runOptionRules;
// `start` checks the id and the policy.
const rules = { ...submissionRules, id: anything, ifExists: anything, ...graphOptionRules };

export async function submitGraph(
  context: ClientContext,
  graph: TaskGraph,
  options: SubmitGraphOptions,
): Promise<Started> {
  checkOptions("submitGraph's options", options ?? {}, rules);
  const { submitter, allow, concurrency, ...startOptions } = options;
  requireSubmittable({ graph, allow });
  const submission: Submission = defined({ v: 1, graph, submitter, allow, concurrency });
  return start(context, SUBMITTED_GRAPH, submission, startOptions);
}
