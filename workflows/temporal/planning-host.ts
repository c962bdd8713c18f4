import { describeAdapter, storeFiles } from "../../contracts/agents/adapters.js";
import { listTools } from "../../contracts/agents/listed-tools.js";
import { followJournal, readInheritedUndo } from "../../contracts/follow.js";
import { readJournal, readPosition } from "../../contracts/journal.js";
import type { Json } from "../../contracts/json.js";
import { type AttemptResult, inspectCall, loadValue, type Operation, storeValue } from "../../contracts/operations.js";
import { inspectReply, readStandard } from "../../contracts/results/operations.js";
import { unforeseen } from "../ended.js";
import type { CallOptions } from "../host.js";
import { holdsUnknown } from "../upgrade/unknown.js";
import { TemporalHost } from "./host.js";

/** These read, or at most put content in storage under its own hash. */
const HARMLESS: ReadonlySet<string> = new Set(
  [
    ...[loadValue, storeValue, storeFiles],
    ...[followJournal, readInheritedUndo, readJournal, readPosition],
    ...[describeAdapter, listTools, inspectCall, readStandard, inspectReply],
  ].map(({ name }) => name),
);

/** The host of a plan's workflows. All that could change the world passes through a host, so this is what keeps a plan dry. */
export class PlanningHost extends TemporalHost {
  override async call<Request, Result>(
    operation: Operation<Request, Result>,
    request: Request,
    options: CallOptions,
  ): Promise<AttemptResult<Result>> {
    const isLoad = operation.name === loadValue.name;
    if (!HARMLESS.has(operation.name) || (isLoad && holdsUnknown(request as Json))) throw unforeseen();
    const reply = await super.call(operation, request, options);
    if (isLoad && "result" in reply && holdsUnknown(reply.result as Json)) throw unforeseen();
    return reply;
  }

  override launch(): Promise<boolean> {
    return Promise.reject(unforeseen());
  }
}
