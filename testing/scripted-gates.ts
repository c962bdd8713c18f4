import { exampleSender, needsWho } from "../contracts/approvers.js";
import { type Decision, type PendingGate, type ResumeEvent, readAnswer } from "../contracts/gates.js";
import { isRecord, type Json } from "../contracts/json.js";
import { limits } from "../contracts/limits.js";
import { describeValue, listChoices } from "../contracts/text.js";
import { encodeValue } from "../contracts/values.js";
import type { VirtualClock } from "../worker/in-process/virtual-clock.js";
import type { LiveGate } from "../workflows/gates/gates.js";
import { scriptKey } from "./script-key.js";

interface Delay {
  /** How long after the gate opens, or after its last decision, the answer comes, in virtual time. Default: 0. */
  afterMs?: number;
}

/** A decision, an event, or `"timeout"` for no answer. An event's name and key default to those that the gate wants. */
export type GateAnswer =
  | boolean
  | "timeout"
  | (Omit<Decision, "step" | "value"> & { value?: unknown } & Delay)
  | (Partial<Pick<ResumeEvent, "event" | "key">> & { payload?: unknown } & Delay);

/** A gate as its approver would see it. */
export type SeenGate = Omit<PendingGate, "value" | "artifacts"> & { value?: unknown; artifacts?: unknown };

/**
 * One answer for every gate that it matches, a list with one for each in turn, or a function of the gate. A gate with a
 * quorum takes answers until it is decided.
 */
export type GateScript = GateAnswer | readonly GateAnswer[] | ((gate: SeenGate) => GateAnswer | Promise<GateAnswer>);

/** Who gives an answer that is only `true` or `false`: the next person whom the gate would take. */
function standIn(gate: PendingGate): Pick<Decision, "who" | "role"> {
  if (!needsWho(gate)) return { who: gate.approvers?.[0] };
  return exampleSender(gate, `approver ${(gate.approved_by?.length ?? 0) + 1}`);
}

/** Answers gates by their scripts. Where a script is missing or wrong, `answer` throws: the test is at fault. */
export class ScriptedGates {
  readonly seen: SeenGate[] = [];
  private readonly turns = new Map<string, number>();

  constructor(
    private readonly scripts: Readonly<Record<string, GateScript>>,
    private readonly clock: VirtualClock,
    private readonly decode: (wire: Json) => Promise<unknown>,
  ) {}

  /** A gate with a quorum is answered again after each approval that leaves it open. */
  async answer(gate: LiveGate): Promise<void> {
    const seen: SeenGate = { ...gate.pending };
    this.seen.push(seen);
    await this.answerOnce(gate, seen);
    for (let asks = 1; !gate.open.cancelled; asks++) {
      const { pending } = gate;
      if (asks === limits.asksOfOneGate) {
        const counted = `needs ${pending.quorum} different people, but after ${asks} answers it has only`;
        throw mistake(pending, `${counted}: ${listChoices(pending.approved_by ?? [])}`);
      }
      await this.answerOnce(gate, { ...pending });
    }
  }

  private async answerOnce(gate: LiveGate, seen: SeenGate): Promise<void> {
    const { pending } = gate;
    const given = await this.clock.hold(() => this.choose(pending, seen));
    if (given === "timeout") {
      // The run may close the gate itself, by its timeout, a failure beside it, or a cancellation.
      if (await this.staysOpen(gate, Infinity))
        throw mistake(pending, 'has no timeoutMs, so "timeout" would wait for ever');
      return;
    }

    const fields: unknown = typeof given === "boolean" ? { approved: given, ...standIn(pending) } : given;
    if (!isRecord(fields))
      throw mistake(pending, `takes a boolean, an object or "timeout", not ${describeValue(given)}`);
    const { afterMs = 0, ...raw } = fields;
    if (typeof afterMs !== "number" || !(afterMs >= 0 && afterMs < Infinity)) {
      throw mistake(pending, `takes an afterMs that is a number, 0 or more, not ${describeValue(afterMs)}`);
    }
    for (const key of ["value", "payload"]) if (raw[key] !== undefined) raw[key] = encodeValue(raw[key], "input").wire;
    const read = readAnswer(pending.kind, pending.on ? { event: pending.on[0], key: pending.key, ...raw } : raw);
    if (read.problem !== undefined) throw mistake(pending, `cannot take its scripted answer: ${read.problem}`);

    if (!(await this.staysOpen(gate, afterMs))) return;
    const receipt = await this.clock.hold(() => gate.answer(read.value));
    if (receipt.outcome === "refused" && !gate.open.cancelled)
      throw mistake(pending, `refused its scripted answer: ${receipt.reason}`);
  }

  private async choose(pending: PendingGate, seen: SeenGate): Promise<GateAnswer> {
    const { step } = pending;
    const key = scriptKey(this.scripts, step);
    const script = key === undefined ? undefined : this.scripts[key];
    if (key === undefined || script === undefined) {
      throw mistake(
        pending,
        `has no script. Add one to \`gates\`, which has: ${listChoices(Object.keys(this.scripts))}`,
      );
    }
    const turn = this.turns.get(key) ?? 0;
    this.turns.set(key, turn + 1);

    for (const field of ["value", "artifacts"] as const) {
      if (pending[field] !== undefined) seen[field] = await this.decode(pending[field]);
    }
    if (typeof script === "function") return script(seen);
    if (!Array.isArray(script)) return script as GateAnswer;
    if (turn >= script.length) throw mistake(pending, `needs answer ${turn + 1} of a script that has ${script.length}`);
    return script[turn];
  }

  private staysOpen({ open }: LiveGate, ms: number): Promise<boolean> {
    if (open.cancelled) return Promise.resolve(false);
    return new Promise((resolve) => {
      const clear = this.clock.after(ms, () => resolve(true));
      open.onCancel(() => {
        clear();
        resolve(false);
      });
    });
  }
}

function mistake({ kind, step }: PendingGate, problem: string): Error {
  return new Error(`the ${kind} gate '${step}' ${problem}`);
}
