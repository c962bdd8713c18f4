import type { Marker, Submitter } from "../../contracts/graphs/settlement.js";
import {
  callSubmitter,
  prepareSubmission,
  SUBMITTED_GRAPH,
  type Submission,
  type SubmitterCall,
} from "../../contracts/graphs/submission.js";
import { isRecord, type Json } from "../../contracts/json.js";
import { anything, checkOptions, required, rule } from "../../contracts/rules.js";
import { decodeValue } from "../../contracts/values.js";
import { requireValidGraph } from "../../definition/graphs/check-graph.js";
import { requireSubmittable, submissionRules } from "../../definition/graphs/check-submission.js";
import type { GraphStep } from "../../definition/kinds/graph.js";
import type { ToolRoute } from "../../definition/tool-route.js";
import type { Workflow } from "../../definition/workflow.js";
import { runOperation } from "../calls/retrying.js";
import { followAddress } from "../children/follow-address.js";
import { inside, nonCancellable, type RunContext, rootContext } from "../context.js";
import type { RootExecution } from "../execution/root-execution.js";
import type { Value } from "../value.js";
import { graphEnding, runGraph } from "./run-graph.js";

/** Addresses start at a workflow, so a graph that no workflow has submitted gets this one. It is never run. */
export function submittedGraphWorkflow(workflows: readonly Workflow[]): Workflow {
  return { id: SUBMITTED_GRAPH, steps: [{ kind: "graph", id: "graph", graph: (b) => b.input as never, workflows }] };
}

function readSubmission(input: unknown): Submission {
  const rules = { v: required(rule("1", (value) => value === 1)), graph: anything, ...submissionRules };
  checkOptions("the submission", isRecord(input) ? input : {}, rules);
  requireSubmittable(input as Submission);
  return input as Submission;
}

/** Runs a graph that an application has submitted, and settles it with a record in the application's store. */
export function runSubmitted(root: RootExecution, input: Json, options: unknown): Promise<void> {
  const ctx = inside(rootContext(root), ["steps", 0]);
  return root.runToEnd(async () => {
    root.applyOptions(options);
    const { graph, submitter, concurrency } = readSubmission(decodeValue(input));
    const { store, id: submitterId } = submitter;
    const tools = [...new Set(graph.tasks.flatMap((task) => (task.kind === "tool" ? [task.tool] : [])))];
    const { routes, ids } = await runOperation(nonCancellable(ctx), prepareSubmission, { store, tools });

    const { continuation = "message" } = graph;
    const end = await runGraph(ctx, { submitter: storeSubmitter(ctx, store), submitterId, continuation }, async () => {
      const { workflows = [] } = await followAddress<GraphStep>(ctx);
      requireValidGraph(graph, { tools: ids, workflows: workflows.map(({ id }) => id) });
      return { graph, settings: { tools: routes as ToolRoute[], workflows, concurrency } };
    });
    return graphEnding(ctx, end);
  });
}

/** A record in the application's store. Each method is one attempt of an activity; settlement repeats what fails. */
function storeSubmitter({ execution }: RunContext, store: string): Submitter<Value> {
  const call = async (request: SubmitterCall, bytes?: number): Promise<string | undefined> => {
    const options = { type: `submitter.${request.method}`, path: "", cancellation: execution.nonCancellable, bytes };
    const reply = await execution.busyWith(execution.host.call(callSubmitter, request, options));
    if ("result" in reply) return reply.result ?? undefined;
    throw new Error(`${request.method}: ${"fault" in reply ? reply.fault.message : "lost with its worker"}`);
  };
  return {
    readStatus: (settlement) => call({ store, settlement, method: "readStatus" }),
    assignCost: async (settlement) => void (await call({ store, settlement, method: "assignCost" })),
    wake: async (settlement) => void (await call({ store, settlement, method: "wake" })),
    claim: async (settlement, marker) => (await call({ store, settlement, method: "claim", marker })) as Marker,
    deliver: async (settlement, { encoded }) =>
      void (await call({ store, settlement, method: "deliver", outcome: encoded.wire }, encoded.bytes)),
  };
}
