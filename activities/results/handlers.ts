import type { InputMessage } from "../../contracts/agents/model-call.js";
import { RunError } from "../../contracts/errors.js";
import type { Json } from "../../contracts/json.js";
import { appendExchange, type Exchange, inspectReply, readStandard } from "../../contracts/results/operations.js";
import { resultLimits } from "../../contracts/results/result-ir.js";
import type { Storage } from "../../storage/storage.js";
import { Transcript, withSummaryFrom } from "../../storage/transcripts.js";
import { type Handler, handle } from "../handler.js";
import { inspect } from "./inspect.js";
import { readSource } from "./read-source.js";
import { Workspace } from "./workspace.js";

const STANDARD_PATH = "contracts/standards/RESULT_STANDARD.md";

/**
 * Returns the workspace's own standard for results, or `null` if it has none. One that cannot be used fails the step,
 * since going on would hold the agent to rules that nobody chose.
 */
async function standardOf(workspace: Workspace): Promise<string | null> {
  const unusable = (why: string | undefined): never => {
    throw new RunError("input_invalid", `${STANDARD_PATH} in ${workspace.root} ${why}. Mend it or remove it.`);
  };
  const file = await workspace.locate(STANDARD_PATH);
  if (file.found === "nothing") return null;
  if (file.found !== "file")
    return unusable(file.found === "outside" ? "leads outside the workspace" : "is not a file");
  if (file.bytes > resultLimits.standardBytes) unusable(`is over the limit of ${resultLimits.standardBytes >> 10} KiB`);
  const { text, why } = await readSource(file);
  return (text ?? unusable(why)).trim() || null;
}

async function append(
  storage: Storage,
  { transcript, unsent = [], actual, adapter, system, request, files, reply }: Exchange,
): Promise<Json> {
  const said: InputMessage[] = [{ role: "user", text: request, ...(files && { files: [...files] }) }];
  if (system !== undefined) said.unshift({ role: "system", text: system });
  const before = actual === undefined ? transcript : await withSummaryFrom(storage, transcript, actual);
  const opened = await Transcript.open(storage, before, [...unsent, ...said]);
  return opened.saveWith({ role: "assistant", adapter, parts: [{ type: "text", text: reply }], limit: 0 });
}

export const resultHandlers: readonly Handler[] = [
  handle(readStandard, async ({ workspace }) => standardOf(await Workspace.open(workspace))),
  handle(inspectReply, (request, { signal }) => inspect(request, signal)),
  handle(appendExchange, (exchange, { storage }) => append(storage, exchange)),
];
