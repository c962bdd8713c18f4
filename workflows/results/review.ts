import { RunError } from "../../contracts/errors.js";
import { defined } from "../../contracts/json.js";
import { jsonSchemaOf } from "../../contracts/json-schema/describe.js";
import { withRevived } from "../../contracts/json-schema/revive.js";
import { inspectReply, type ResultRefs } from "../../contracts/results/operations.js";
import { type ResultOutput, resultLimits } from "../../contracts/results/result-ir.js";
import { checkWitness, type VerifierInput } from "../../contracts/results/witness.js";
import { clip } from "../../contracts/text.js";
import type { ResultSettings } from "../../definition/result-options.js";
import type { ToolRoute } from "../../definition/tool-route.js";
import type { Judge } from "../agents/converse.js";
import { callForAgent } from "../agents/tools/answer-call.js";
import { callForTurn } from "../agents/tools/call-offer.js";
import type { Agent } from "../agents/turn.js";
import { runOperation } from "../calls/retrying.js";
import { read, resolved } from "../calls/stored-values.js";
import { recalled, remember } from "../follow/follow-or-run.js";
import { awaitEvent } from "../gates/await-event.js";
import { Value } from "../value.js";

import { answerPrompt, listErrors, repairPrompt } from "./prompts.js";

const DEFAULT_REPAIRS = 1;

/** Long enough to hash all that one check may read, from a slow disk. */
const INSPECTION_MS = 600_000;

export type Accepted = Omit<ResultOutput, "sessionId"> & { refs: ResultRefs };

/** Judges the replies of one step, until one is a result that passes. */
export class Review {
  /** What the agent has asked, and what it was told. */
  readonly answers: { question: string; answer: string }[] = [];
  private repairs = 0;
  /** The delivered body, which a repair may not change. */
  private body?: string;
  /** Why the verifier turned down a witness of this body. Leaving the witness out does not answer that. */
  private rejection?: string;

  constructor(
    private readonly agent: Agent,
    private readonly options: ResultSettings,
  ) {}

  readonly judge: Judge<Accepted> = async (text) => {
    const { ctx, step, cwd: workspace } = this.agent;
    const { verifier, requireVerified } = this.options;
    const { reply, body, errors, findings, refs } = await runOperation(
      ctx,
      inspectReply,
      { text, workspace, body: this.body },
      { bytes: text.length + (this.body?.length ?? 0), timeoutMs: INSPECTION_MS, taskQueue: step.taskQueue },
    );
    this.body = body;
    if (reply === undefined) return this.repair(errors, text);
    if (reply.kind === "REQUEST_INPUT") return this.ask(reply.body);
    if (reply.kind !== "RESULT") {
      throw new RunError("agent_blocked", `the agent is blocked by a higher priority: ${clip(reply.body, 4_000)}`);
    }

    const { result_ir } = reply;
    const { witness } = result_ir;
    const verify = verifier && ((input: VerifierInput) => callVerifier(this.agent, verifier, input));
    const { verdict, error, rejected } = await checkWitness({ witness, body: reply.body }, { verify, requireVerified });
    if (rejected) this.rejection = error;
    const withdrawn = !witness && this.rejection && `${this.rejection}. It must be mended, not left out`;
    const blocking = withdrawn || error;
    if (blocking !== undefined) return this.repair([...errors, blocking], text);
    if (errors.length > 0) return this.repair(errors, text);
    return { value: { body: reply.body, result_ir, findings, verdict, refs } };
  };

  private repair(errors: string[], text: string): { reprompt: string } {
    const { ctx } = this.agent;
    const { body, repairs } = this;
    if (repairs >= (this.options.maxRepairs ?? DEFAULT_REPAIRS)) {
      const after = `after ${repairs} ${repairs === 1 ? "repair" : "repairs"}`;
      const listed = errors.slice(0, resultLimits.listedErrors);
      throw new RunError("result_invalid", `the result is not accepted, ${after}:\n${listErrors(errors)}`, {
        data: defined({ errors: listed, reply: clip(text, 1_000), ...(body && { body: clip(body, 8_000) }) }),
      });
    }
    ctx.record.fields.repairs = ++this.repairs;
    ctx.execution.log("warn", `asking for a repair: ${errors.join("; ")}`, ctx.path);
    return { reprompt: repairPrompt(errors, body !== undefined) };
  }

  private async ask(question: string): Promise<{ reprompt: string }> {
    if (this.answers.length >= resultLimits.questions) {
      throw new RunError("limit_exceeded", `the agent has asked for input more than ${resultLimits.questions} times`);
    }
    const { ctx } = this.agent;
    const aspect = `answer${this.answers.length}` as const;
    const earlier = ctx.execution.follower && (await recalled(ctx, aspect, question));
    const payload = earlier
      ? new Value(await resolved(ctx, earlier))
      : (await awaitEvent(ctx, { on: ["input"], prompt: question })).payload;
    if (earlier === undefined) remember(ctx, aspect, question, payload);
    const given = payload.read() ?? "(none was given)";
    const answer = typeof given === "string" ? given : JSON.stringify(payload.encoded.wire);
    this.answers.push({ question, answer });
    // The answer may change the deliverable, so the next reply starts afresh.
    this.rejection = undefined;
    return { reprompt: answerPrompt(answer) };
  }
}

function callVerifier(agent: Agent, route: ToolRoute, given: VerifierInput): Promise<unknown> {
  const described = jsonSchemaOf(route.tool.inputSchema, agent.ctx.execution.host.zodConverters);
  return withRevived(described, given, async (input) => {
    const call = { ...route, input: Value.of(input, "input"), context: agent.context };
    return read(agent.ctx, await callForAgent(agent, route.tool.id, (ctx) => callForTurn(ctx, call)));
  });
}
