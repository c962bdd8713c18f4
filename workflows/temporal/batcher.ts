import { Cancelled } from "../../contracts/errors.js";
import { type AttemptResult, runToolBatch, type ToolRequest, type ToolResult } from "../../contracts/operations.js";
import { CancellationToken } from "../cancellation.js";
import type { CallOptions, Host } from "../host.js";

const BATCH_CALLS = 1_000;
const BATCH_BYTES = 4_000_000;

interface Member {
  request: ToolRequest;
  options: CallOptions;
  resolve(reply: AttemptResult<ToolResult>): void;
  reject(error: unknown): void;
}

interface Batch {
  members: Member[];
  bytes: number;
}

/** Gathers the calls of a tool that become ready together, and sends them as one activity. */
export class Batcher {
  private readonly filling = new Map<string, Batch>();

  constructor(private readonly host: Host) {}

  call(request: ToolRequest, options: CallOptions): Promise<AttemptResult<ToolResult>> {
    const key = `${request.tool}\n${options.taskQueue ?? ""}`;
    const batch = this.filling.get(key) ?? this.begin(key);
    return new Promise((resolve, reject) => {
      batch.members.push({ request, options, resolve, reject });
      batch.bytes += options.bytes ?? 0;
      if (batch.members.length >= BATCH_CALLS || batch.bytes >= BATCH_BYTES) this.filling.delete(key);
    });
  }

  private begin(key: string): Batch {
    const batch: Batch = { members: [], bytes: 0 };
    this.filling.set(key, batch);
    void this.host.settled().then(() => {
      if (this.filling.get(key) === batch) this.filling.delete(key);
      return this.send(batch);
    });
    return batch;
  }

  private async send(batch: Batch): Promise<void> {
    for (const { options, reject } of batch.members) if (options.cancellation.cancelled) reject(new Cancelled());
    const members = batch.members.filter(({ options }) => !options.cancellation.cancelled);
    const [first] = members;
    if (first === undefined) return;

    // One call's cancellation must not stop the others, so the activity is cancelled with the last of them.
    const cancellation = new CancellationToken();
    const tokens = new Set(members.map(({ options }) => options.cancellation));
    const unlinks = [...tokens].map((token) =>
      token.onCancel(() => tokens.delete(token) && tokens.size === 0 && cancellation.cancel()),
    );
    const requests = members.map(({ request }) => request);
    try {
      const reply = await this.host.call(runToolBatch, requests, {
        ...first.options,
        path: members.length === 1 ? first.options.path : `${first.options.path} and ${members.length - 1} more`,
        cancellation,
        dispatch: "activity",
        confirms: members.some(({ options }) => options.confirms),
        bytes: batch.bytes + 200 * members.length,
        timeoutMs: Math.max(...requests.map(({ timeoutMs }) => timeoutMs)),
      });
      for (const [index, { resolve }] of members.entries())
        resolve("result" in reply ? (reply.result[index] as AttemptResult<ToolResult>) : reply);
    } catch (error) {
      for (const { reject } of members) reject(error);
    } finally {
      for (const unlink of unlinks) unlink();
    }
  }
}
