import type { Envelope, ItemCounts, StepRecord, StepStatus } from "../../contracts/envelope.js";
import { RunError } from "../../contracts/errors.js";
import { defined } from "../../contracts/json.js";
import { limits } from "../../contracts/limits.js";
import { isWithin } from "../../contracts/paths.js";
import { clip } from "../../contracts/text.js";
import { type Encoded, isUndefined, wireBytes } from "../../contracts/values.js";
import type { RunContext, StepContext } from "../context.js";
import { Ended, type Stop, stopAt } from "../ended.js";
import { Value } from "../value.js";
import type { Execution } from "./execution.js";
import { previewOf, valueOrPreview } from "./preview.js";

/** A step's record while its run is open. */
export interface LiveRecord {
  path: string;
  kind: string;
  status: StepStatus;
  startedAt: number;
  endedAt?: number;
  output?: Encoded;
  error?: { code: string; message: string };
  /** It was made in a segment, or in an earlier history of this workflow. */
  adopted?: true;
  /** Copied into the envelope's record as they are. */
  fields: { status_detail?: string; attempts?: number; cached?: boolean; counts?: ItemCounts; [key: string]: unknown };
}

export interface SavedRecords {
  steps: StepRecord[];
  counts: Records["counts"];
  events: number;
}

/** What the records in a checkpoint may take, which is more than an envelope has room for. */
const SAVED_BYTES = 400_000;

export const isoTime = (ms: number): string => new Date(ms).toISOString();

/** Keeps `most` records: first those that are open or failed, then the two ends of the list. */
function select(records: LiveRecord[], most: number): LiveRecord[] {
  if (records.length <= most) return records;
  const having = (wanted: StepStatus): LiveRecord[] => records.filter(({ status }) => status === wanted);
  const kept = new Set([...having("running"), ...having("failed")].slice(0, most));
  for (let i = 0; kept.size < most; i++)
    kept.add(records[i % 2 === 0 ? records.length - 1 - i / 2 : (i - 1) / 2] as LiveRecord);
  return records.filter((record) => kept.has(record));
}

function describe(record: LiveRecord, output: StepRecord["output"], messageBytes: number): StepRecord {
  const { path, kind, status, startedAt, endedAt, error, fields } = record;
  return defined({
    id: path,
    type: kind,
    status,
    output,
    started_at: isoTime(startedAt),
    ended_at: endedAt === undefined ? undefined : isoTime(endedAt),
    error: error && { code: error.code, message: clip(error.message, messageBytes) },
    ...fields,
  });
}

/** The records of one workflow's steps: bounded, however many steps it runs. */
export class Records {
  readonly counts: Partial<Record<StepStatus, number>> = {};
  total = 0;
  /** How often a step has started or ended in this workflow itself. */
  events = 0;
  /** This history began with an upgrade. */
  recalls = false;

  private kept: LiveRecord[] = [];
  /** By path: the records from before an upgrade, of steps that have yet to be walked again. */
  private readonly earlier = new Map<string, StepRecord>();

  constructor(private readonly execution: Execution) {}

  /** Has the steps that are walked again after an upgrade keep their times, and what else their records said. */
  recall(steps: readonly StepRecord[]): void {
    this.recalls = true;
    for (const step of steps) this.earlier.set(step.id, step);
  }

  /** Marks a step that had finished before an upgrade, and now runs again. */
  repeat(record: LiveRecord): void {
    record.fields.repeated = true;
    record.startedAt = this.execution.host.now();
    this.changed(record, this.earlier.delete(record.path));
  }

  open(path: string, kind: string): LiveRecord {
    const began = this.earlier.get(path)?.started_at;
    const startedAt = began === undefined ? this.execution.host.now() : Date.parse(began);
    const record: LiveRecord = { path, kind, status: "running", startedAt, fields: {} };
    this.total++;
    this.count(record.status, 1);
    this.keep(record);
    this.changed(record, began === undefined);
    return record;
  }

  /** Closes a record with the step's output, or with what stopped the step. */
  close(record: LiveRecord, result: Value | Stop): void {
    const cause = result instanceof Ended ? result.result : result;
    if (cause instanceof Value) {
      // A large output is cut down here, so that a record does not keep it in memory.
      const { encoded } = cause;
      record.output = encoded.bytes > 2 * limits.recordOutputBytes ? { wire: previewOf(encoded), bytes: 0 } : encoded;
      this.setStatus(record, "succeeded");
    } else if (RunError.is(cause)) {
      record.error = { code: cause.code, message: cause.reason };
      this.setStatus(record, "failed");
    } else this.setStatus(record, "cancelled");
  }

  /** Records a step that does not run. */
  skip(path: string, kind: string, detail?: string): void {
    const record = this.open(path, kind);
    record.fields.status_detail = detail;
    this.setStatus(record, "skipped");
  }

  /** Takes over what a segment of this workflow has recorded. */
  adopt({ steps, metadata: { progress = {} } }: Envelope): void {
    this.add(steps, progress);
  }

  /** Keeps all the records that are open, and as many others as an envelope lists. */
  save(): SavedRecords {
    const { counts, events } = this;
    return { steps: this.project(limits.records + (counts.running ?? 0), SAVED_BYTES), counts, events };
  }

  restore({ steps, counts, events }: SavedRecords): void {
    this.add(steps, counts);
    this.events = events;
  }

  /** Returns the record of a step that an earlier history of this workflow has left open. */
  reopen(path: string): LiveRecord | undefined {
    const record = this.kept.find((each) => each.path === path && each.status === "running");
    if (record === undefined) return undefined;
    record.adopted = undefined;
    for (const observer of this.execution.observers) observer.recordChanged?.(record);
    return record;
  }

  private add(steps: StepRecord[], progress: Records["counts"]): void {
    for (const { id, type, status, started_at, ended_at, output, error, ...fields } of steps) {
      const startedAt = Date.parse(started_at);
      const endedAt = ended_at === undefined ? undefined : Date.parse(ended_at);
      const encoded = output === undefined ? undefined : { wire: output, bytes: wireBytes(output) };
      this.keep({ path: id, kind: type, status, startedAt, endedAt, output: encoded, error, fields, adopted: true });
    }
    for (const [status, count] of Object.entries(progress)) {
      this.count(status as StepStatus, count);
      this.total += count;
    }
  }

  /** At most `most` records, whose outputs shrink to previews, and then go, as `bytes` runs out. */
  project(most: number, bytes: number): StepRecord[] {
    const records = select(this.kept, most);
    const share = Math.floor(bytes / Math.max(records.length, 1));
    let room = bytes / 2;
    return records.map((record) => {
      const { output } = record;
      const shown =
        output === undefined || isUndefined(output.wire)
          ? undefined
          : valueOrPreview(output, room > 0 ? limits.recordOutputBytes : Math.max(share / 2, 256));
      if (shown !== undefined) room -= wireBytes(shown);
      return describe(record, shown, Math.max(share, 200));
    });
  }

  /** This workflow's own records that have changed at `time` or later, and its agents under way, without outputs. */
  since(time: number): StepRecord[] {
    const wanted = ({ adopted, kind, startedAt, endedAt }: LiveRecord): boolean =>
      !adopted && ((endedAt ?? startedAt) >= time || (kind === "agent" && endedAt === undefined));
    return this.kept.filter(wanted).map((record) => describe(record, undefined, 1_000));
  }

  private setStatus(record: LiveRecord, status: StepStatus): void {
    this.count(record.status, -1);
    this.count(status, 1);
    record.status = status;
    record.endedAt = this.execution.host.now();
    this.changed(record, !this.restoreEarlier(record));
  }

  /** Returns whether the step had ended in the same way before the upgrade. */
  private restoreEarlier(record: LiveRecord): boolean {
    const earlier = this.earlier.get(record.path);
    if (earlier === undefined) return false;
    this.earlier.delete(record.path);
    const { id: _, type, status, started_at, ended_at, output, error, ...fields } = earlier;
    if (ended_at === undefined || status !== record.status) return false;
    record.endedAt = Date.parse(ended_at);
    if (!record.fields.reused) return true;
    Object.assign(record.fields, fields);
    // What is inside a reused step, such as an agent's calls, is not walked again.
    for (const inner of this.earlier.values()) {
      if (inner.ended_at === undefined || !isWithin(inner.id, record.path)) continue;
      this.earlier.delete(inner.id);
      this.add([inner], { [inner.status]: 1 });
    }
    return true;
  }

  private changed(record: LiveRecord, isNews: boolean): void {
    if (isNews) this.events++;
    for (const observer of this.execution.observers) observer.recordChanged?.(record);
  }

  private keep(record: LiveRecord): void {
    if (this.kept.push(record) >= 10 * limits.records) this.kept = select(this.kept, 5 * limits.records);
  }

  private count(status: StepStatus, change: number): void {
    const count = (this.counts[status] ?? 0) + change;
    if (count === 0) delete this.counts[status];
    else this.counts[status] = count;
  }
}

/** Runs work that is not a step, such as an agent's tool call, under a path and a record as if it were one. */
export async function withRecord(
  container: RunContext,
  path: string,
  kind: string,
  work: (ctx: StepContext) => Promise<Value>,
): Promise<Value> {
  const { records } = container.execution;
  const record = records.open(path, kind);
  const result = await work({ ...container, path, record }).catch((thrown) => stopAt(path, thrown));
  records.close(record, result);
  if (result instanceof Value) return result;
  throw result;
}
