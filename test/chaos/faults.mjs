import { setTimeout as sleep } from "node:timers/promises";
import { badSignals } from "./bad-signals.mjs";
import { dice } from "./dice.mjs";
import { isMutation } from "./project/tools.mjs";

const times = (count, fault) => Array(count).fill(fault);

/** The decks from which faults are dealt. */
export const KILLS = ["server kill", ...times(3, "aimed kill"), ...times(4, "kill")];
export const EVERY_FAULT = [
  "server kill",
  ...times(2, "aimed kill"),
  "kill",
  "short pause",
  "long pause",
  "short stall",
  "long stall",
  "reset link",
  "unmount",
  "I/O errors",
  "bad signals",
];

/** On either side of the 10 s for which a worker may be silent. */
const SHORT_MS = [300, 4_000];
const LONG_MS = [11_000, 15_000];

/** How long to wait for workers to start, or for a side effect to begin. A busy machine must not change the faults. */
export const WAIT_MS = 120_000;

export async function poll(read, limitMs) {
  for (const deadline = Date.now() + limitMs; Date.now() < deadline; await sleep(10)) {
    const found = await read();
    if (found) return found;
  }
}

/** Deals `count` faults from `cards`, and returns how many of each. Those that last go on while the next are dealt. */
export async function injectFaults({ seed, count, cards, cluster, volume, temporal, log, progress, afterFault }) {
  const { between, deck } = dice(seed, "faults");
  const deal = deck(cards);
  const lasting = [];
  let outage;

  async function anyWorker() {
    const choice = between(0, 999);
    // With another left to take over, the runs go on, however slowly workers start.
    if (!(await poll(() => cluster.sound().length >= 2, WAIT_MS))) throw new Error("the workers do not start");
    const sound = cluster.sound();
    return sound[choice % sound.length];
  }

  // Only first attempts are aimed at, since a call that is lost five times rightly fails.
  async function mutatingWorker() {
    const fallback = await anyWorker();
    const from = log.read().length;
    const began = (worker) => (call) => isMutation(call) && call.attempt === 1 && call.pid === worker.pid;
    const find = () => cluster.sound().find((worker) => log.read().slice(from).some(began(worker)));
    return (await poll(find, WAIT_MS)) ?? fallback;
  }

  const forSome = (range, end) => lasting.push(sleep(between(...range)).then(end));

  async function takeStorage(how) {
    await outage;
    how();
    forSome(SHORT_MS, volume.mount);
    outage = lasting.at(-1);
  }

  const faults = {
    "server kill": () => cluster.killServer(),
    "aimed kill": async () => (await mutatingWorker()).kill(),
    kill: async () => (await anyWorker()).kill(),
    "short pause": async () => forSome(SHORT_MS, (await anyWorker()).pause()),
    "long pause": async () => forSome(LONG_MS, (await anyWorker()).pause()),
    "short stall": async () => forSome(SHORT_MS, (await anyWorker()).stall()),
    "long stall": async () => forSome(LONG_MS, (await anyWorker()).stall()),
    "reset link": async () => (await anyWorker()).resetLink(),
    unmount: () => takeStorage(volume.unmount),
    "I/O errors": () => takeStorage(volume.fail),
    "bad signals": badSignals(temporal, dice(seed, "signals")),
  };

  const counts = {};
  await anyWorker();
  for (let done = 1; done <= count; done++) {
    await sleep(between(100, 1_200));
    const fault = deal();
    await faults[fault]();
    counts[fault] = (counts[fault] ?? 0) + 1;
    await afterFault(done);
    progress(done);
  }
  await Promise.all(lasting);
  return counts;
}
