import type { StepStatus } from "../../../contracts/envelope.js";
import type { StepFacts } from "./read-run.js";

/** A step, or what only a path names: an item, an iteration, a branch. */
export interface StepNode {
  path: string;
  /** Its path, less its parent's. */
  name: string;
  facts?: StepFacts;
  children: StepNode[];
  status: StepStatus;
  startedAt: number;
  endedAt?: number;
  cost: number;
}

/** `each[2]` is inside `each`. An agent's call `reply/refund[0]` is inside `reply`, since there is no step `reply/refund`. */
function parentPath(path: string, steps: ReadonlyMap<string, unknown>): string {
  const base = path.replace(/\[\d+\]$/, "");
  return base !== path && steps.has(base) ? base : path.slice(0, Math.max(0, path.lastIndexOf("/")));
}

const indexOf = ({ name }: StepNode): number => Number(/^\[(\d+)\]/.exec(name)?.[1]);

const STATUS_ORDER: StepStatus[] = ["running", "failed", "cancelled", "succeeded"];

/** Orders a node's children, and computes what it shows of them. One that only leads to a single step becomes that step. */
function complete(node: StepNode): StepNode {
  const children = node.children.map(complete).sort((a, b) => indexOf(a) - indexOf(b) || a.startedAt - b.startedAt);
  const cost = children.reduce((sum, child) => sum + child.cost, 0);
  const { facts } = node;
  if (facts !== undefined) {
    const { status, started_at, ended_at, cost_usd } = facts.record;
    const times = { startedAt: Date.parse(started_at), endedAt: ended_at ? Date.parse(ended_at) : undefined };
    return { ...node, ...times, children, status, cost: Number(cost_usd ?? facts.cost ?? cost) };
  }
  const [only] = children;
  if (only !== undefined && children.length === 1 && node.path !== "")
    return { ...only, name: `${node.name}/${only.name}` };
  const status = STATUS_ORDER.find((status) => children.some((child) => child.status === status)) ?? "skipped";
  const startedAt = Math.min(...children.map((child) => child.startedAt));
  const endedAt = status === "running" ? undefined : Math.max(...children.map((child) => child.endedAt ?? 0));
  return { ...node, children, status, startedAt, endedAt, cost };
}

/** Arranges steps by their paths, and returns those at the top. */
export function stepTree(steps: ReadonlyMap<string, StepFacts>): StepNode[] {
  const nodes = new Map<string, StepNode>();
  function nodeAt(path: string): StepNode {
    const known = nodes.get(path);
    if (known !== undefined) return known;
    const parent = parentPath(path, steps);
    const name = path.slice(parent.length).replace(/^\//, "");
    const node: StepNode = {
      path,
      name,
      facts: steps.get(path),
      children: [],
      status: "pending",
      startedAt: 0,
      cost: 0,
    };
    nodes.set(path, node);
    if (path !== "") nodeAt(parent).children.push(node);
    return node;
  }
  for (const path of steps.keys()) nodeAt(path);
  return complete(nodeAt("")).children;
}
