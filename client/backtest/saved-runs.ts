// A saved run is its histories, as files in one folder, and all that they refer to in storage, in a folder beside them.
import { existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { Client } from "@temporalio/client";
import type { PayloadCodec } from "@temporalio/common";
import { historyToJSON } from "@temporalio/common/proto-utils";
import proto from "@temporalio/proto";
import type { PastRun } from "../../contracts/backtest.js";
import { PLAIN_MEMO } from "../../contracts/temporal-target.js";
import { internalWire } from "../../contracts/wire.js";
import type { HistoryEvent } from "../../internals/temporal-history.js";
import { hashesIn } from "../../storage/content.js";
import { dataConverterFor, openStorage, type Storage, type StorageConfig } from "../../storage/index.js";
import { JOURNALS_AREA } from "../../storage/journal.js";
import { PAYLOADS_AREA } from "../../storage/payload-driver.js";
import { VALUES_AREA } from "../../storage/values.js";
import { findHistoryFiles, historyFileName, RECORDED_STORAGE, readHistoryFile } from "../history-files.js";
import type { HistorySource } from "./history-source.js";
import { readPastRun } from "./read-past-run.js";

const runIdOf = ([first]: HistoryEvent[]): string =>
  first?.workflowExecutionStartedEventAttributes?.originalExecutionRunId ?? "";

/** Copies each object whose hash is in `scanned`, and each that those refer to in turn. */
async function copyReferred(from: Storage, to: Storage, scanned: Uint8Array[]): Promise<void> {
  const seen = new Set<string>();
  for (let bytes = scanned.pop(); bytes !== undefined; bytes = scanned.pop()) {
    for (const hash of hashesIn(bytes)) {
      for (const area of seen.has(hash) ? [] : [VALUES_AREA, PAYLOADS_AREA, JOURNALS_AREA]) {
        const content = await from.get(`${area}/${hash}`);
        if (content === undefined) continue;
        await to.put(`${area}/${hash}`, content);
        scanned.push(content);
      }
      seen.add(hash);
    }
  }
}

/** Reads a run, and writes it to `folder`, which must exist. What was encrypted stays so. A run that cannot be read leaves no file. */
export async function readAndSave(source: HistorySource, runId: string, folder: string): Promise<PastRun> {
  const files = new Map<string, string>();
  const scanned: Uint8Array[] = [];
  const read: HistorySource["read"] = async (workflowId, which) => {
    const events = await source.read(workflowId, which);
    if (events === undefined) return undefined;
    files.set(historyFileName(workflowId, runIdOf(events)), `${historyToJSON({ events })}\n`);
    scanned.push(proto.temporal.api.history.v1.History.encode({ events }).finish());
    return events;
  };
  const past = await readPastRun({ ...source, read }, runId);

  // A codec hides the references in a payload, so what was decoded is scanned too.
  scanned.push(Buffer.from(JSON.stringify(past)));
  const copy = openStorage({ home: folder, storage: { dir: join(folder, RECORDED_STORAGE) } });
  await copyReferred(source.storage, copy, scanned);
  // The root's last history was read first, and is written last, so that a save which is cut short lists no run.
  for (const [name, text] of [...files].reverse()) await writeFile(join(folder, name), text);
  return past;
}

function endsRun(events: HistoryEvent[]): boolean {
  const { memo, workflowType } = events[0]?.workflowExecutionStartedEventAttributes ?? {};
  const isPart = (memo?.fields?.[internalWire.rootMemo] ?? memo?.fields?.[PLAIN_MEMO]) !== undefined;
  const isMachinery = workflowType?.name?.startsWith(internalWire.systemPrefix);
  return !isPart && !isMachinery && !events.at(-1)?.workflowExecutionContinuedAsNewEventAttributes;
}

/** Returns the runs in a folder. A file that is no history is listed by its name, and throws when it is read. */
export async function savedRuns(
  path: string,
  config: { storage?: StorageConfig; codecs?: PayloadCodec[] } = {},
): Promise<{ runIds: string[]; source: HistorySource }> {
  const files = await findHistoryFiles(path);
  const keyOf = (workflowId: string, runId = ""): string => JSON.stringify([workflowId, runId]);
  const index = new Map<string, string>();
  const startedAt = new Map<string, number>();
  const runIds = new Set<string>();
  for (const file of files) {
    const { workflowId = basename(file), events = [] } = (await readHistoryFile(file).catch(() => undefined)) ?? {};
    index.set(keyOf(workflowId, runIdOf(events)), file);
    const seconds = Number(events[0]?.eventTime?.seconds ?? 0);
    if (!endsRun(events) || seconds < (startedAt.get(workflowId) ?? 0)) continue;
    startedAt.set(workflowId, seconds);
    index.set(keyOf(workflowId), file);
    runIds.add(workflowId);
  }

  const home = dirname(files[0] as string);
  const beside = join(home, RECORDED_STORAGE);
  const storage = openStorage({ home, storage: (!existsSync(beside) && config.storage) || { dir: beside } });
  // This client only decodes, and never connects.
  const temporal = new Client({ dataConverter: dataConverterFor(storage, { payloadCodecs: config.codecs }) });
  const read: HistorySource["read"] = async (...ids) => {
    const file = index.get(keyOf(...ids));
    return file === undefined ? undefined : (await readHistoryFile(file)).events;
  };
  return { runIds: [...runIds], source: { temporal, storage, read } };
}
