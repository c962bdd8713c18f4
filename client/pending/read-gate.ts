import { RunError } from "../../contracts/errors.js";
import type { PendingGate } from "../../contracts/gates.js";
import { internalWire } from "../../contracts/wire.js";
import { askWorker } from "../ask-worker.js";
import type { ClientContext } from "../context.js";
import { type DescribedRun, isOpen } from "../describe-run.js";
import { resolveGate } from "../resolve-gate.js";
import type { OpenGate } from "./pending.js";

/** Returns the whole of the gate that is open at this path, if one is. It throws `no_worker` if the run cannot say. */
export async function readGate(
  context: ClientContext,
  root: DescribedRun,
  step: string,
): Promise<OpenGate | undefined> {
  if (!isOpen(root)) return undefined;
  const reply = await askWorker<PendingGate | null>(context, root, { name: internalWire.gate, args: [step] });
  if (reply.unanswered !== undefined) throw new RunError("no_worker", "the run does not answer. Try again later.");
  if (reply.value === null) return undefined;
  return { run: { id: root.workflowId, workflow: root.type }, ...(await resolveGate(context, reply.value)) };
}
