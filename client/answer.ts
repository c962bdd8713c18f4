import { randomUUID } from "node:crypto";
import { status as grpcStatus } from "@grpc/grpc-js";
import { WorkflowNotFoundError, WorkflowUpdateFailedError } from "@temporalio/client";
import { roleAt } from "../contracts/approvers.js";
import { RunError } from "../contracts/errors.js";
import { type Answer, type PendingGate, type Receipt, readAnswer, type Vouching } from "../contracts/gates.js";
import { encodeValue } from "../contracts/values.js";
import { internalWire, wire } from "../contracts/wire.js";
import { askWorker } from "./ask-worker.js";
import type { ClientContext } from "./context.js";
import { type DescribedRun, describeRun, isOpen, rootOf } from "./describe-run.js";
import { grpcCause } from "./grpc-errors.js";

/** A {@link Receipt}, or `queued`: Temporal has stored the answer, and no worker has read it yet. */
export type Delivery = Receipt | { outcome: "queued"; reason: string };

export const UNANSWERED = {
  no_worker: "no worker serves the run",
  task_failing: "the run's worker cannot run its code",
};

const UPDATE_TIMEOUT_MS = 45_000;

/** These codes mean that the server rejected the update, so the run will never see it. */
const refusals: readonly number[] = [
  grpcStatus.RESOURCE_EXHAUSTED,
  grpcStatus.FAILED_PRECONDITION,
  grpcStatus.PERMISSION_DENIED,
  grpcStatus.UNIMPLEMENTED,
];

const ended = (run: DescribedRun): Receipt => ({
  outcome: "refused",
  reason: `the run ${JSON.stringify(run.workflowId)} has ended`,
});

const GATE_CLOSED: Receipt = { outcome: "refused", reason: "the gate has closed" };

/** The arguments of the update. The signal's are the same, less the answer's `kind`. */
type Message = [Answer] | [Answer, Vouching];

/** Sends a decision or an event, and says what became of it. */
export async function answer(
  context: ClientContext,
  runId: string,
  kind: Answer["kind"],
  given: unknown,
  vouching?: Vouching,
): Promise<Delivery> {
  const sent = encodeAnswer(kind, given);
  const run = await describeRoot(context, runId, sent);
  if (!isOpen(run)) return ended(run);

  // An update that no worker takes stays on the server, and may be applied later. So a query, which changes nothing,
  // first checks that there is a worker. It also finds an approval's gate; an event ignores that result.
  const step = sent.kind === "approval" ? (sent.step ?? null) : null;
  const reply = await askWorker<PendingGate | null>(context, run, { name: internalWire.gate, args: [step] });
  if (reply.unanswered !== undefined)
    return signal(context, run, messageFor(null, sent, vouching), UNANSWERED[reply.unanswered]);

  const gate = sent.kind === "approval" ? reply.value : null;
  if (vouching?.since !== undefined && vouching.since !== gate?.since) return GATE_CLOSED;
  return update(context, run, gate?.run_id ?? run.workflowId, messageFor(gate, sent, vouching));
}

function messageFor(gate: PendingGate | null, given: Answer, vouching?: Vouching): Message {
  const sent = gate === null ? given : { ...given, step: gate.step };
  if (vouching === undefined || sent.kind !== "approval") return [sent];
  // The gate chooses the role again, but one of an older bundle has only this.
  return [{ ...sent, role: roleAt(gate ?? {}, vouching.roles) }, vouching];
}

export function encodeAnswer(kind: Answer["kind"], given: unknown): Answer {
  const read = readAnswer(kind, given);
  if (read.problem !== undefined) {
    throw new RunError("input_invalid", `the ${kind === "approval" ? "decision" : "event"}: ${read.problem}`);
  }
  const sent = read.value;
  if (sent.kind === "approval") {
    return sent.value === undefined ? sent : { ...sent, value: encodeValue(sent.value, "input").wire };
  }
  // An event may be sent both as an update and as a signal. Its id makes the run take it once.
  const event = { ...sent, id: sent.id ?? randomUUID() };
  return sent.payload === undefined ? event : { ...event, payload: encodeValue(sent.payload, "input").wire };
}

/** Describes the run's root. A child's id, such as a gate's `run_id`, is accepted if the answer names its step. */
async function describeRoot(context: ClientContext, runId: string, { step }: Answer): Promise<DescribedRun> {
  const run = await describeRun(context, runId);
  const root = rootOf(run);
  if (root === undefined) return run;
  if (step !== undefined) return describeRun(context, root);
  const [part, whole] = [runId, root].map((id) => JSON.stringify(id));
  throw new RunError("input_invalid", `${part} is a part of the run ${whole}: answer that run, or name the step`);
}

async function update(context: ClientContext, root: DescribedRun, holder: string, args: Message): Promise<Delivery> {
  const { temporal } = context;
  const [sent] = args;
  try {
    return await temporal.withDeadline(Date.now() + UPDATE_TIMEOUT_MS, () =>
      temporal.workflow.getHandle(holder).executeUpdate<Receipt, Message>(internalWire.answer, { args }),
    );
  } catch (error) {
    if (error instanceof WorkflowUpdateFailedError) {
      return { outcome: "refused", reason: error.cause?.message ?? error.message };
    }
    if (error instanceof WorkflowNotFoundError) {
      // A child's gate may have outlived it, through an upgrade. The root knows.
      return holder === root.workflowId ? ended(root) : update(context, root, root.workflowId, args);
    }
    const cause = grpcCause(error);
    if (cause === undefined) throw error;
    if (refusals.includes(cause.code)) {
      return signal(context, root, args, `the server takes no update for this run: ${cause.details}`);
    }
    // The update may yet be applied. An event has an id, so it can be sent again; a decision could answer a second gate.
    if (sent.kind === "suspend") return signal(context, root, args, "the worker did not reply");
    throw new RunError(
      "answer_unconfirmed",
      `the decision was sent, but no reply came (${cause.details}). It may yet be taken: ` +
        "read the run's status, and decide again only if the gate is still open.",
      { step: sent.step },
    );
  }
}

async function signal(
  context: ClientContext,
  root: DescribedRun,
  [{ kind, ...fields }, ...rest]: Message,
  reason: string,
): Promise<Delivery> {
  try {
    const handle = context.temporal.workflow.getHandle(root.workflowId);
    await handle.signal(kind === "approval" ? wire.approve : wire.resume, fields, ...rest);
    return { outcome: "queued", reason };
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return ended(root);
    throw error;
  }
}
