import {
  executeChild,
  scheduleActivity,
  scheduleLocalActivity,
  upsertSearchAttributes,
  workflowInfo,
} from "@temporalio/workflow";

/** What these workflows can take on of Perdure's ways, for `parts.mjs` to price. Every other benchmark gives none. */
type Part = "heartbeats" | "summaries" | "attributes";

const SHARD = 250;

function increment(n: number, isLocal: boolean, parts: Part[]): Promise<number> {
  if (isLocal) return scheduleLocalActivity("increment", [n], { startToCloseTimeout: "1m" });
  return scheduleActivity("increment", [n], {
    startToCloseTimeout: "1m",
    heartbeatTimeout: parts.includes("heartbeats") ? "10s" : undefined,
    summary: parts.includes("summaries") ? `each[${n}]/add` : undefined,
  });
}

async function asRoot(parts: Part[], work: () => Promise<number>): Promise<number> {
  if (!parts.includes("attributes")) return work();
  upsertSearchAttributes({ PerdureStatus: ["running"], PerdureRoot: [workflowInfo().workflowId] });
  const result = await work();
  upsertSearchAttributes({ PerdureStatus: ["succeeded"] });
  return result;
}

export function sequence(steps: number, isLocal: boolean, parts: Part[]): Promise<number> {
  return asRoot(parts, async () => {
    let n = 0;
    while (n < steps) n = await increment(n, isLocal, parts);
    return n;
  });
}

export function shard(from: number, isLocal: boolean, parts: Part[]): Promise<number[]> {
  return Promise.all(Array.from({ length: SHARD }, (_, i) => increment(from + i, isLocal, parts)));
}

export function fanOut(items: number, isLocal: boolean, parts: Part[]): Promise<number> {
  return asRoot(parts, async () => {
    const shards = Array.from({ length: items / SHARD }, (_, i) =>
      executeChild(shard, {
        args: [i * SHARD, isLocal, parts],
        staticSummary: parts.includes("summaries") ? "each" : undefined,
        searchAttributes: parts.includes("attributes") ? { PerdureRoot: [workflowInfo().workflowId] } : undefined,
      }),
    );
    return (await Promise.all(shards)).flat().filter((n, index) => n === index + 1).length;
  });
}
