import type { Marker, Submitter } from "../../contracts/graphs/settlement.js";
import { callSubmitter, type SubmitterCall } from "../../contracts/graphs/submission.js";
import type { RunContext } from "../context.js";
import type { Value } from "../value.js";

/** A record in the application's store. Each method is one attempt of an activity; settlement repeats what fails. */
export function storeSubmitter({ execution }: RunContext, store: string): Submitter<Value> {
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
