import type { AgentCapabilities, ContentBlock } from "@agentclientprotocol/sdk";
import type { ExternalTurnRequest } from "../../../contracts/agents/external-turn.js";
import { schemaInstruction } from "../../../contracts/agents/reply-json.js";
import { RunError } from "../../../contracts/errors.js";
import type { Storage } from "../../../storage/storage.js";
import { resolveValue } from "../../../storage/values.js";

/** ACP can load a session but cannot resume its unfinished turn, so the prompt has to say what happened. */
function interruption({ answered }: ExternalTurnRequest): string {
  const lead = "Your work on the request below was interrupted. Check what is already done, and do only the rest.";
  if (answered === undefined) return lead;
  const verdict = answered.approved
    ? "It was approved, but has not been carried out: make exactly the same call again."
    : "It was rejected: do not carry it out, in that way or any other.";
  return `${lead} You had asked for permission for ${JSON.stringify(answered.title)}. ${verdict}`;
}

export async function promptBlocks(
  request: ExternalTurnRequest,
  { storage, begun, capabilities }: { storage: Storage; begun?: boolean; capabilities: AgentCapabilities },
): Promise<ContentBlock[]> {
  const { adapter, system, replySchema, files = [] } = request;
  const parts = [
    begun && interruption(request),
    system,
    await resolveValue(storage, request.prompt),
    replySchema && schemaInstruction(replySchema),
  ];
  const blocks: ContentBlock[] = [{ type: "text", text: parts.filter(Boolean).join("\n\n").toWellFormed() }];
  for (const { mediaType, data } of files) {
    // ACP could carry a PDF as a blob, but an agent may drop a blob without a word.
    if (!mediaType.startsWith("image/") || !capabilities.promptCapabilities?.image) {
      throw new RunError(
        "input_invalid",
        `"${adapter}" cannot be sent a file of type ${mediaType}. Put it in the step's cwd, and name it in the prompt.`,
      );
    }
    blocks.push({ type: "image", mimeType: mediaType, data: (await resolveValue(storage, data)) as string });
  }
  return blocks;
}
