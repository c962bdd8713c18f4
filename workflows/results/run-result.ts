import { isRecord, type Json, type JsonObject } from "../../contracts/json.js";
import { appendExchange, readStandard } from "../../contracts/results/operations.js";
import { wireBytes } from "../../contracts/values.js";
import type { AgentStep } from "../../definition/kinds/agent.js";
import { type ResultOptions, type ResultSettings, resultSettingsOf } from "../../definition/result-options.js";
import { driverOf } from "../../definition/tool-route.js";
import { converse } from "../agents/converse.js";
import { type Conduct, runConversation } from "../agents/run-conversation.js";
import { showSchema } from "../agents/schemas.js";
import type { Agent, Prompt, Session } from "../agents/turn.js";
import { runOperation } from "../calls/retrying.js";
import type { StepContext } from "../context.js";
import { Value } from "../value.js";
import { earlierBody, earlierRequest, instructions } from "./prompts.js";
import { type Accepted, Review } from "./review.js";

/**
 * Returns the session that later steps continue. A model's transcript is rewound to `before`, and gains only the
 * request and the body, so that no IR is sent again. An external agent keeps its own transcript, so for it the request
 * and the body are saved in the session, to be put in the next prompt.
 */
async function sessionAfter(
  { ctx, step, kind, adapter, system, compact }: Agent,
  { before, after, prompt, body }: { before?: Session; after: Session; prompt: Prompt; body: string },
): Promise<Session> {
  const [request, reply] = [earlierRequest(prompt.text ?? ""), earlierBody(body)];
  if (kind !== "model")
    return { ...after, state: { ...(after.state as JsonObject), reference: `${request}\n\n${reply}` } };
  const exchange = {
    transcript: before?.state,
    unsent: before?.unsent,
    actual: compact && after.state,
    adapter,
    system,
    request,
    files: prompt.files,
    reply,
  };
  const options = { bytes: wireBytes(exchange as unknown as Json), taskQueue: step.taskQueue };
  return { ...after, state: await runOperation(ctx, appendExchange, exchange, options) };
}

/** What {@link sessionAfter} has left for the prompt of a follow-up turn. */
function referenceIn(session: Session | undefined): string | undefined {
  const state = session?.state;
  return isRecord(state) && typeof state.reference === "string" ? state.reference : undefined;
}

function conductFor(options: ResultSettings): Conduct {
  return async (agent, start) => {
    const { session, prompt } = start;
    const { ctx, step, cwd: workspace } = agent;
    const { verifier } = options;
    // A verifier without a driver, like a missing workspace, should fail before anything is paid for.
    if (verifier !== undefined) driverOf(verifier);
    const standard = await runOperation(ctx, readStandard, { workspace }, { taskQueue: step.taskQueue });
    const rules = instructions(
      standard,
      options,
      showSchema(ctx, `the verifier's "inputSchema"`, verifier?.tool.inputSchema),
    );
    const text = [rules, referenceIn(session), `# Request\n\n${prompt.text}`].filter(Boolean).join("\n\n");

    const review = new Review(agent, options);
    const { session: after, value } = await converse(agent, { ...start, prompt: { ...prompt, text } }, review.judge);
    const asked = review.answers.map(({ question, answer }) => `Question: ${question}\nAnswer: ${answer}`);
    const request = { ...prompt, text: [prompt.text, ...asked].join("\n\n") };
    const { body } = value;
    return { session: await sessionAfter(agent, { before: session, after, prompt: request, body }), text: body, value };
  };
}

/** An agent step with `result`. Its refs pass through the cache with its output, so a hit publishes them too. */
export async function runResult(step: AgentStep, ctx: StepContext, result: true | ResultOptions): Promise<Value> {
  const { execution, path, record } = ctx;
  const held = await runConversation(step, ctx, conductFor(resultSettingsOf(result)));
  const { refs, ...output } = held.read() as Accepted;
  const origin = { step: path, ...(record.fields.cached && { cached: true }) };
  for (const ref of refs.evidence) execution.totals.evidence.push({ ...ref, ...origin });
  for (const ref of refs.artifacts) execution.totals.artifacts.push({ ...ref, ...origin });

  const { verdict, findings } = output;
  Object.assign(record.fields, { verdict, findings: findings.length });
  const summary = `result: ${verdict}, findings: ${findings.length}`;
  if (findings.length === 0) execution.log("info", summary, path);
  else execution.log("warn", `${summary}. ${findings.join("; ")}`, path);
  return Value.of(output);
}
