import { RunError } from "../../contracts/errors.js";
import { edgesOf, type GraphTask, skipReason, type TaskGraph } from "../../contracts/graphs/graph.js";
import { childPath } from "../../contracts/paths.js";
import type { GraphSettings } from "../../definition/kinds/graph.js";
import { concurrently, type WorkGroup } from "../concurrently.js";
import type { RunContext } from "../context.js";
import { failedTask, runGraphTask, type TaskEnd } from "./run-graph-task.js";

interface Node {
  task: GraphTask;
  /** The edges from it whose task has not ended. */
  waitsFor: number;
  dependents: Node[];
}

/** Starts each task of a valid graph the moment that its own dependencies allow. Each edge is followed once. */
export class GraphScheduler {
  readonly ends = new Map<string, TaskEnd>();
  private readonly nodes = new Map<string, Node>();
  /** Ready, and waiting for a slot. */
  private readonly queue = new Set<Node>();
  private slots: number;

  constructor(
    private readonly settings: GraphSettings,
    private readonly graph: TaskGraph,
    private readonly ctx: RunContext,
  ) {
    this.slots = settings.concurrency ?? Number.POSITIVE_INFINITY;
    for (const task of graph.tasks) this.nodes.set(task.id, { task, waitsFor: edgesOf(task).length, dependents: [] });
    for (const node of this.nodes.values()) {
      for (const edge of edgesOf(node.task)) this.nodes.get(edge.task)?.dependents.push(node);
    }
  }

  /** Resolves when every task has ended. A cancellation, or an error that no task may absorb, stops them all. */
  run(): Promise<void> {
    return concurrently(this.ctx, (group) => {
      for (const node of this.nodes.values()) if (node.waitsFor === 0) this.admit(node, group);
    });
  }

  private admit(node: Node, group: WorkGroup): void {
    // People take their time, so an approval holds no slot.
    const cost = node.task.kind === "approval" ? 0 : 1;
    if (cost > this.slots) return void this.queue.add(node);
    this.slots -= cost;
    group.spawn(this.runNode(node, group, cost));
  }

  private async runNode(node: Node, group: WorkGroup, cost: number): Promise<void> {
    const { cancellation } = group;
    cancellation.throwIfCancelled();
    const end = await runGraphTask(this.settings, { ...this.ctx, cancellation }, node.task, this.ends).catch((stop) => {
      if (RunError.is(stop) && stop.step !== undefined) this.ends.set(node.task.id, failedTask(stop));
      throw stop;
    });
    this.ends.set(node.task.id, end);
    this.slots += cost;
    for (const next of this.queue) {
      if (this.slots === 0) break;
      this.queue.delete(next);
      this.admit(next, group);
    }
    this.release(node, group);
  }

  /**
   * Starts or skips the dependents of a task that has ended. A skipped task has ended too, so its dependents follow.
   * This is a loop over a growing list, since a chain of tasks may be too long for recursion.
   */
  private release(first: Node, group: WorkGroup): void {
    const ended = [first];
    for (const { task, dependents } of ended) {
      const blocks = this.graph.failure !== "edges" && this.ends.get(task.id)?.status !== "succeeded";
      for (const node of dependents) {
        if ((--node.waitsFor > 0 && !blocks) || this.ends.has(node.task.id)) continue;
        const detail = skipReason(this.graph, node.task, (id) => this.ends.get(id)?.status);
        if (detail === undefined) this.admit(node, group);
        else {
          this.skip(node.task, detail);
          ended.push(node);
        }
      }
    }
  }

  private skip({ id, kind }: GraphTask, detail: TaskEnd["detail"]): void {
    const { execution, path } = this.ctx;
    execution.records.skip(childPath(path, id), kind === "workflow" ? "subworkflow" : kind, detail);
    this.ends.set(id, { status: "skipped", detail });
  }
}
