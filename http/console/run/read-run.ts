// A run's records are spread over its root and its children, of which there may be thousands. A page reads the root, the
// children that lead to what the person has opened, and a bounded number of others: those under way or failed first.
import { setTimeout as sleep } from "node:timers/promises";
import { type DescribedRun, isOpen } from "../../../client/describe-run.js";
import type { Transcript } from "../../../client/transcripts/transcript.js";
import type { ItemCounts, Ref, StepRecord } from "../../../contracts/envelope.js";
import { RunError } from "../../../contracts/errors.js";
import { indexedPath, isWithin } from "../../../contracts/paths.js";
import { type FoundItem, findItems, type ReadChild, shardsOf } from "./read-items.js";
import { itemIndex, leadsInto, type View } from "./view.js";
import type { Execution, WorkflowReader } from "./workflow-reader.js";

/** What is known of one step. */
export interface StepFacts {
  record: StepRecord;
  /** The workflow that runs it. */
  holder: DescribedRun;
  /** What its children have spent. */
  cost?: number;
  /** Of a fan-out: the items that are shown, and the index at which its list goes on. */
  items?: { indexes: number[]; next?: number };
  /** How many of its children's records are not shown. */
  omitted?: number;
  /** The id of the run that it has started apart from this one. */
  detached?: string;
}

/** A run as one page shows it. */
export interface RunReading extends Execution {
  /** By path. */
  steps: Map<string, StepFacts>;
  /** Of the step that is open, if that is an agent: its transcript, or why that cannot be read. */
  transcript?: Transcript | string;
  /** Some of it did not come in time. */
  partial: boolean;
  /** No later reading will differ. */
  final: boolean;
}

export const PAGE_ITEMS = 20;

/** A fan-out that nobody has opened shows all its items if they are `few`, and otherwise the first that have `failed`. */
const SHOWN_ITEMS = { few: 5, failed: 5 };

/** How many children and fan-outs are read that the person has not opened. */
const UNASKED_READS = 24;

/** A workflow that has been read. Of a shard, only the items at these paths are shown. */
interface Part {
  execution: Execution;
  items?: string[];
}

/** Something to read that lies inside the step at `path`. */
interface Branch {
  path: string;
  read(): Promise<Part[]>;
}

class RunWalk {
  readonly steps = new Map<string, StepFacts>();
  partial = false;
  sawOpen = false;
  private unasked = UNASKED_READS;

  constructor(
    private readonly reader: WorkflowReader,
    private readonly root: Execution,
    private readonly view: View,
    private readonly late: Promise<"late">,
  ) {}

  /** Reads the tree a level at a time. */
  async walk(): Promise<void> {
    for (let level: Part[] = [{ execution: this.root }]; level.length > 0; ) {
      for (const part of level) this.addRecords(part);
      const branches = level.flatMap((part) => this.branchesOf(part)).reverse();
      const chosen = branches
        .sort((a, b) => this.rank(a.path) - this.rank(b.path))
        .filter(({ path }) => leadsInto(this.view, path) || this.unasked-- > 0);
      level = (await Promise.all(chosen.map(({ read }) => read()))).flat();
    }
  }

  /** A read that is late goes on, and a later reading has what it gave. */
  async inTime<T>(read: Promise<T>, otherwise?: () => T): Promise<T | undefined> {
    const result = await Promise.race([read, this.late]);
    if (result !== "late") return result;
    this.partial = true;
    return otherwise?.();
  }

  private rank(path: string): number {
    const status = this.steps.get(path)?.record.status;
    return status === "running" ? 0 : status === "failed" ? 1 : 2;
  }

  private addRecords({ execution: { run, envelope }, items }: Part): void {
    for (const record of envelope.steps) {
      if (items === undefined || items.some((item) => isWithin(record.id, item)))
        this.steps.set(record.id, { ...this.steps.get(record.id), record, holder: run });
    }
  }

  private branchesOf({ execution, items }: Part): Branch[] {
    const { steps, child_run_refs: refs } = execution.envelope;
    const isShown = (path = ""): boolean => items?.some((item) => isWithin(path, item)) ?? true;
    const fanOuts = steps.filter(({ id, counts }) => counts && isShown(id) && shardsOf(execution, id).length > 0);
    const paths = new Set(fanOuts.map(({ id }) => id));
    const others = refs.filter(({ id, label = "" }) => isShown(label) && !paths.has(label) && !id?.endsWith("~undo"));
    return [
      ...others.map((ref) => ({ path: ref.label ?? "", read: () => this.readChild(ref) })),
      ...fanOuts.map((record) => ({ path: record.id, read: () => this.readFanOut(execution, record) })),
    ];
  }

  private readonly read: ReadChild = async ({ id = "", label = "" }, whole) => {
    const { reader, root } = this;
    const child = await this.inTime(reader.child(root.run, id, whole), () => reader.lastRead(root.run, id, whole));
    if (child === "detached") return void this.note(label, { detached: id });
    this.sawOpen ||= child !== undefined && isOpen(child.run);
    return child;
  };

  private note(path: string, facts: Partial<StepFacts>): void {
    Object.assign(this.steps.get(path) ?? {}, facts);
  }

  private addCost(path: string, child?: Execution): void {
    this.note(path, { cost: (this.steps.get(path)?.cost ?? 0) + (child?.envelope.metadata.cost_usd ?? 0) });
  }

  private async readChild(ref: Ref): Promise<Part[]> {
    const { label: path = "" } = ref;
    const execution = await this.read(ref, leadsInto(this.view, path));
    if (execution === undefined) return [];
    // A segment runs only some of a step, and its parent has taken over its records.
    if (!execution.run.type.endsWith(":segment")) {
      this.addCost(path, execution);
      this.note(path, { omitted: execution.envelope.metadata.omitted?.steps });
    }
    return [{ execution }];
  }

  private async readFanOut(holder: Execution, { id: path, counts }: StepRecord): Promise<Part[]> {
    const { view, read } = this;
    const { total, failed } = counts as ItemCounts;
    const find = (from: number, to: number, most: number, failedOnly: boolean, whole: boolean): Promise<FoundItem[]> =>
      findItems(read, holder, { path, from, to, most, failedOnly, whole });

    let [found, next]: [FoundItem[], number?] = [[]];
    const { from = 0 } = view;
    if (view.list === path && view.only === "failed") {
      found = await find(from, total, PAGE_ITEMS + 1, true, true);
      next = found.splice(PAGE_ITEMS)[0]?.index;
    } else if (view.list === path) {
      found = await find(from, from + PAGE_ITEMS - 1, PAGE_ITEMS, false, true);
      next = from + PAGE_ITEMS < total ? from + PAGE_ITEMS : undefined;
    } else if (total <= SHOWN_ITEMS.few) found = await find(0, total, total, false, false);
    else if (failed > 0) found = await find(0, total, SHOWN_ITEMS.failed, true, false);

    for (const index of new Set([itemIndex(view.step, path), itemIndex(view.list, path)])) {
      const [opened] = index === undefined ? [] : await find(index, index, 1, false, true);
      if (opened !== undefined) found = [...found.filter((item) => item.index !== index), opened];
    }
    if (this.root.envelope.metadata.cost_usd) {
      const shards = await Promise.all(shardsOf(holder, path).map((ref) => read(ref, false)));
      for (const shard of shards) this.addCost(path, shard);
    }
    this.note(path, { items: { indexes: found.map(({ index }) => index), next } });
    return found.map(({ index, shard }) => ({ execution: shard, items: [indexedPath(path, index)] }));
  }
}

/** Reads what a view of a run shows below its root. What has not come within `patienceMs` is left out. */
export async function readRun(
  reader: WorkflowReader,
  root: Execution,
  view: View,
  patienceMs: number,
): Promise<RunReading> {
  const { run } = root;
  const walk = new RunWalk(reader, root, view, sleep(Math.max(0, patienceMs), "late" as const, { ref: false }));
  await walk.walk();

  const opened = walk.steps.get(view.step ?? "");
  const transcript =
    opened?.record.type === "agent"
      ? await walk
          .inTime(reader.transcript(run, opened.holder, opened.record.id))
          .catch((error) => (RunError.is(error) ? error.reason : Promise.reject(error)))
      : undefined;
  const { steps, partial, sawOpen } = walk;
  return { ...root, steps, transcript, partial, final: !(isOpen(run) || partial || sawOpen) };
}

/** As {@link readRun}, but it does not wait for the root's envelope either, which a busy worker may take seconds to give. */
export async function readRunWithin(
  reader: WorkflowReader,
  run: DescribedRun,
  view: View,
  ms: number,
): Promise<RunReading> {
  const deadline = Date.now() + ms;
  const root = await Promise.race([reader.root(run), sleep(ms, undefined, { ref: false })]);
  if (root !== undefined) return readRun(reader, root, view, deadline - Date.now());
  return { ...(await readRun(reader, reader.outline(run), view, 0)), partial: true, final: false };
}
