import { type AdapterKind, describeAdapter } from "../../contracts/agents/adapters.js";
import { callModel, type ModelRequest } from "../../contracts/agents/model-call.js";
import { EMPTY_HEAD, type Head, readHead, writeHead } from "../../contracts/agents/thread.js";
import type { AskedAgent, Ended, PastRun, PastStep } from "../../contracts/backtest.js";
import { defined, isRecord, type Json, type JsonObject } from "../../contracts/json.js";
import type { AttemptResult, Invocation } from "../../contracts/operations.js";
import { isWithin } from "../../contracts/paths.js";
import { NANO_PER_USD, type Spend } from "../../contracts/spend.js";
import type { Storage } from "../../storage/storage.js";
import { resolveValue } from "../../storage/values.js";
import type { LiveRecord } from "../../workflows/execution/records.js";
import type { LiveBudget } from "./operations.js";

type SpendByPath = Iterable<[path: string, nanoUsd: number]>;

const nanoUsdWithin = (spend: SpendByPath, agent: string): number =>
  [...spend].reduce((sum, [path, nanoUsd]) => sum + (isWithin(path, agent) ? nanoUsd : 0), 0);

const costWithin = (spend: SpendByPath, agent: string): number => nanoUsdWithin(spend, agent) / NANO_PER_USD;

/** A session's id says nothing of what the model has answered. */
function withoutSession(output: Json | undefined): Json | undefined {
  if (!isRecord(output)) return output;
  const { sessionId: _, ...rest } = output as JsonObject;
  return rest;
}

/** The agent steps of one run that are really asked. Their threads are in memory, and begin as the old run found them. */
export class LiveAgents {
  readonly paths = new Set<string>();
  private readonly asked = new Map<string, { recorded?: PastStep; after?: Ended }>();
  private readonly heads = new Map<string, Head>();
  private readonly spend = new Map<string, number>();

  constructor(
    private readonly past: PastRun,
    private readonly budget: LiveBudget,
  ) {}

  ask(path: string, recorded?: PastStep): void {
    this.paths.add(path);
    this.asked.set(path, { recorded });
  }

  /** Counts a sub-agent that was not asked again at what it cost before, so that its caller's two costs are of the same work. */
  reused(path: string, recordedAt: string): void {
    this.spend.set(path, nanoUsdWithin(this.past.spend, recordedAt));
  }

  /** Whether a step with these inputs continues a thread in which a model has now said something else. */
  hasChangedThread(inputs: Json): boolean {
    return this.heads.has((inputs as { thread?: string }).thread ?? "");
  }

  /** Answers an operation on a thread that the step at `path` holds. */
  serve({ op, request }: Invocation, path: string): AttemptResult<unknown> | undefined {
    const { name, head } = request as { name: string; head: Head };
    if (op === writeHead.name) return { result: Boolean(this.heads.set(name, head)) };
    if (op !== readHead.name) return undefined;
    const [, conversation = EMPTY_HEAD.conversation] = this.past.threads.find(([step]) => step === path) ?? [];
    return { result: { head: this.heads.get(name) ?? { conversation, turns: [] }, epoch: 0 } };
  }

  /** Counts what an operation has cost. Returns why its run cannot go on, if that is no doing of the workflow's. */
  check({ op, request }: Invocation, reply: AttemptResult<unknown>): string | undefined {
    const fault = "fault" in reply ? reply.fault : undefined;
    const outcome = ("result" in reply ? reply.result : fault) as { spend?: Spend; kind?: AdapterKind } | undefined;
    if (op === describeAdapter.name) {
      if (outcome?.kind === "external") return "it differs, and is a coding agent's, whose actions cannot be held back";
      return fault && `the backtest, which is its own worker, cannot ask the model: ${fault.message}`;
    }
    if (op !== callModel.name) return undefined;
    const [{ step }, nanoUsd] = [request as ModelRequest, outcome?.spend?.nanoUsd ?? 0];
    this.spend.set(step, (this.spend.get(step) ?? 0) + nanoUsd);
    this.budget.spent += nanoUsd;
    return fault?.code === "budget_exceeded" ? "it differs, and asking it could pass the backtest's cap" : undefined;
  }

  ended({ path, error }: LiveRecord, output?: Json): void {
    const asked = this.asked.get(path);
    if (asked !== undefined) asked.after ??= error ? { status: "failed", error } : { status: "succeeded", output };
  }

  /** Sets each step that was asked beside what the old run had there. */
  report(storage: Storage): Promise<AskedAgent[]> {
    const before = async (step: string, { entry, failure }: PastStep): Promise<Ended | undefined> => {
      const cost_usd = costWithin(this.past.spend, step);
      if (failure) return { status: "failed", error: { code: failure.code, message: failure.message }, cost_usd };
      const recorded = entry && ((await resolveValue(storage, entry.output.wire)) as { output?: Json } | null);
      return entry && defined({ status: "succeeded", output: withoutSession(recorded?.output), cost_usd });
    };
    return Promise.all(
      [...this.asked].map(async ([step, { recorded, after = { status: "incomplete" } as Ended }]) => ({
        step,
        ...defined({ before: recorded && (await before(step, recorded)) }),
        after: defined({ ...after, output: withoutSession(after.output), cost_usd: costWithin(this.spend, step) }),
      })),
    );
  }
}
