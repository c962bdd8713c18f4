import { executeChild, proxyActivities, proxyLocalActivities } from "@temporalio/workflow";

type Activities = { increment(n: number): Promise<number> };
const regular = proxyActivities<Activities>({ startToCloseTimeout: "1m" });
const local = proxyLocalActivities<Activities>({ startToCloseTimeout: "1m" });

const SHARD = 250;

export async function sequence(steps: number, isLocal: boolean): Promise<number> {
  let n = 0;
  while (n < steps) n = await (isLocal ? local : regular).increment(n);
  return n;
}

export function shard(from: number, isLocal: boolean): Promise<number[]> {
  return Promise.all(Array.from({ length: SHARD }, (_, i) => (isLocal ? local : regular).increment(from + i)));
}

export async function fanOut(items: number, isLocal: boolean): Promise<number> {
  const shards = Array.from({ length: items / SHARD }, (_, i) => executeChild(shard, { args: [i * SHARD, isLocal] }));
  return (await Promise.all(shards)).flat().filter((n, index) => n === index + 1).length;
}
