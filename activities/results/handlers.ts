import type { InputMessage } from "../../contracts/agents/model-call.js";
import type { Json } from "../../contracts/json.js";
import { appendExchange, type Exchange, inspectReply, readStandard } from "../../contracts/results/operations.js";
import type { Storage } from "../../storage/storage.js";
import { Transcript } from "../agents/models/transcript.js";
import { type Handler, handle } from "../handler.js";
import { inspect } from "./inspect.js";
import { standardOf } from "./standard.js";
import { Workspace } from "./workspace.js";

async function append(
  storage: Storage,
  { transcript, adapter, system, request, files, reply }: Exchange,
): Promise<Json> {
  const said: InputMessage[] = [{ role: "user", text: request, ...(files && { files: [...files] }) }];
  if (system !== undefined) said.unshift({ role: "system", text: system });
  const opened = await Transcript.open(storage, transcript, said);
  return opened.saveWith({ role: "assistant", adapter, parts: [{ type: "text", text: reply }], limit: 0 });
}

export const resultHandlers: readonly Handler[] = [
  handle(readStandard, async ({ workspace }) => standardOf(await Workspace.open(workspace))),
  handle(inspectReply, (request, { signal }) => inspect(request, signal)),
  handle(appendExchange, (exchange, { storage }) => append(storage, exchange)),
];
