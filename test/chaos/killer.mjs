import { setTimeout as sleep } from "node:timers/promises";
import { dice } from "./dice.mjs";
import { charge } from "./project/tools.mjs";

const TARGETS = ["server", "mutation", "mutation", "mutation", "worker", "worker", "worker", "worker"];

/** How long to wait for workers to start, or for a side effect to begin. A busy machine must not change what is killed. */
const WAIT_MS = 120_000;

async function poll(read, limitMs) {
  for (const deadline = Date.now() + limitMs; Date.now() < deadline; await sleep(10)) {
    const found = read();
    if (found) return found;
  }
}

/** Kills the server, a worker, or the worker that has just begun a side effect, and gives how often each. */
export async function killAtRandom({ seed, kills, cluster, log, progress }) {
  const { between, deck } = dice(seed, "kills");
  const deal = deck(TARGETS);
  const counts = { server: 0, worker: 0 };

  // Only first attempts are aimed at, since a call that is lost five times rightly fails.
  function aim() {
    const from = log.read().length;
    const isTarget = ({ tool, attempt, pid }) => tool === charge.id && attempt === 1 && cluster.serving().includes(pid);
    return poll(() => log.read().slice(from).find(isTarget)?.pid, WAIT_MS);
  }

  for (let kill = 1; kill <= kills; kill++) {
    // With another left to take over, the runs go on between kills, however slowly workers start.
    if (!(await poll(() => cluster.serving().length >= 2, WAIT_MS))) throw new Error("the workers do not start");
    await sleep(between(100, 1_200));
    const [target, choice] = [deal(), between(0, 999)];
    if (target === "server") await cluster.killServer();
    else {
      const aimed = target === "mutation" ? await aim() : undefined;
      const serving = cluster.serving();
      cluster.killWorker(aimed ?? serving[choice % serving.length]);
    }
    counts[target === "server" ? "server" : "worker"]++;
    progress(kill);
  }
  return counts;
}
