// Anyone who can reach Temporal can send a run anything. What cannot be decoded, or would break Perdure's own
// machinery, is refused, so that the run goes on. But a refusal is final, so whatever may be the worker's own trouble is
// left to fail the workflow task, which Temporal tries again: an outage of storage or of a codec, or a key that it lacks.
import { ExternalStorageDriverError, type LoadedDataConverter, type Payload } from "@temporalio/common";
import type { Worker } from "@temporalio/worker";
import { messageOf, RunError } from "../../contracts/errors.js";
import { limits } from "../../contracts/limits.js";
import { clip } from "../../contracts/text.js";
import { type Judge, type Message, workerThatRefuses } from "../../internals/temporal-activations.js";
import { nonsenseIn } from "./internal-arguments.js";

/** The errors that say what the worker lacks, and nothing of the payload. */
const WORKERS_TROUBLE = ["storage_unreachable", "storage_invalid", "encryption_key_missing"];

/** The SDK fails the workflow task at a signal whose name begins so. */
const RESERVED_PREFIX = "__temporal_";

const REASON_BYTES = 500;

/** Workflow code would overflow its stack on deeper JSON. The wire form of a `Map` takes three levels for one. */
const JSON_DEPTH = 4 * limits.valueDepth;

function nestsDeeper(value: unknown, levels: number): boolean {
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) return false;
  return levels === 0 || Object.values(value).some((member) => nestsDeeper(member, levels - 1));
}

async function codecsWork({ payloadCodecs, payloadConverter }: LoadedDataConverter): Promise<boolean> {
  try {
    for (const codec of payloadCodecs) await codec.decode(await codec.encode([payloadConverter.toPayload(null)]));
    return true;
  } catch {
    return false;
  }
}

/** Returns a message's payloads, or else what is wrong with them, or `undefined` if they may be sound. */
async function readPayloads(message: Message, converter: LoadedDataConverter): Promise<Payload[] | string | undefined> {
  try {
    return await message.payloads();
  } catch (error) {
    const cause = error instanceof ExternalStorageDriverError ? error.cause : error;
    if (RunError.is(cause)) return WORKERS_TROUBLE.includes(cause.code) ? undefined : `${cause.code} — ${cause.reason}`;
    if (error instanceof ExternalStorageDriverError) return undefined;
    // The error of a user's codec may mean anything. It is the payload's fault if it recurs while the codecs work.
    return (await codecsWork(converter)) ? message.payloads().catch(messageOf) : undefined;
  }
}

/** A parser's own message is not used, since it quotes the payload. */
function describeUnreadable({ metadata }: Payload): string {
  const encoding = Buffer.from(metadata?.encoding ?? []).toString();
  if (encoding === "json/plain") return "it is not valid JSON";
  const has = encoding === "" ? "no encoding" : `the encoding ${JSON.stringify(clip(encoding, 100))}`;
  return `it has ${has}, which this worker cannot decode. Send plain JSON ("json/plain"), or give the worker its codec.`;
}

const judge: Judge = async (message, converter) => {
  const { kind, name } = message;
  if (kind === "signal" && name.startsWith(RESERVED_PREFIX))
    return `names that begin with "${RESERVED_PREFIX}" are Temporal's own`;
  const payloads = await readPayloads(message, converter);
  if (!Array.isArray(payloads)) return payloads && clip(`it cannot be decoded: ${payloads}`, REASON_BYTES);
  const args: unknown[] = [];
  for (const payload of payloads) {
    try {
      args.push(converter.payloadConverter.fromPayload(payload));
    } catch {
      return describeUnreadable(payload);
    }
  }
  if (nestsDeeper(args, JSON_DEPTH)) return `it nests deeper than the limit of ${limits.valueDepth}`;
  return kind === "input" || kind === "query" ? undefined : nonsenseIn(name, args[0]);
};

/** Temporal's worker, but one that a bad signal, update, query or input cannot hold up. */
export const RefusingWorker: typeof Worker = workerThatRefuses(judge);
