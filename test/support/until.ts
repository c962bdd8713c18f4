import { setTimeout } from "node:timers/promises";

/** Polls until `read` gives something truthy, or a value that `holds`, and gives it. */
export async function until<T>(read: () => T | Promise<T>, holds = (value: T): unknown => value, limitMs = 80_000) {
  const deadline = Date.now() + limitMs;
  for (let pause = 5; ; pause = Math.min(pause * 1.5, 250)) {
    const value = await read();
    if (holds(value)) return value as NonNullable<T>;
    if (Date.now() > deadline)
      throw new Error(`gave up waiting for ${holds}; last saw ${JSON.stringify(value)?.slice(0, 3000)}`);
    await setTimeout(pause);
  }
}
