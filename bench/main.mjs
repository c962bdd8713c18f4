// npm run bench [-- part…]
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { cpus, tmpdir, totalmem } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { startDevServer } from "../dist/worker/embedded/dev-server.js";
import { backtestAtSize } from "./backtest.mjs";
import { consolePages } from "./console.mjs";
import { atSize, largeCases } from "./large.mjs";
import { costOfParts } from "./parts.mjs";
import { againstPeers, againstTemporal } from "./peers.mjs";
import { startUp } from "./start-up.mjs";
import { manyTenants } from "./tenants.mjs";
import { typeChecking } from "./types.mjs";
import { memoryOfVersions } from "./versions.mjs";

// The benchmark starts its own servers, and must never reach a cluster that the shell is set up for.
for (const name of Object.keys(process.env))
  if (/^(TEMPORAL|PERDURE)_/.test(name) && name !== "PERDURE_TEMPORAL_CLI") delete process.env[name];
process.env.TEMPORAL_CONFIG_FILE = fileURLToPath(new URL("../test/support/no-profiles.toml", import.meta.url));

/** Gives a part a Temporal server. The server uses a database file, because the other engines write to disk too. */
const withServer = (part) => async (settings) => {
  const server = await startDevServer({ database: join(settings.home, "temporal.db") });
  try {
    await part({ ...settings, address: server.address });
  } finally {
    await server.stop();
  }
};

const script = (name) => () =>
  execFileSync(process.execPath, [fileURLToPath(new URL(name, import.meta.url))], { stdio: "inherit" });

const usual = {
  temporal: withServer(againstTemporal),
  peers: withServer(againstPeers),
  "start-up": startUp,
  types: typeChecking,
  agents: script("agents.mjs"),
  graphs: script("graphs.mjs"),
};
const parts = {
  ...usual,
  threads: script("threads.mjs"),
  history: script("history.mjs"),
  versions: withServer(memoryOfVersions),
  backtest: withServer(backtestAtSize),
  tenants: withServer(manyTenants),
  console: withServer(consolePages),
  parts: withServer(costOfParts),
  large: withServer((settings) => atSize(settings, largeCases)),
  ...Object.fromEntries(largeCases.map((name) => [name, withServer((settings) => atSize(settings, [name]))])),
};

const asked = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(usual);
const unknown = asked.find((name) => !Object.hasOwn(parts, name));
if (unknown !== undefined) {
  console.error(`There is no part "${unknown}". Parts: ${Object.keys(parts).join(", ")}.`);
  process.exit(2);
}

console.log(`${cpus().length} × ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`);
for (const name of asked) {
  const home = mkdtempSync(join(tmpdir(), "perdure-bench-"));
  try {
    await parts[name]({ home });
  } finally {
    rmSync(home, { recursive: true, force: true });
  }
}
