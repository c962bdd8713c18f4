import { join } from "node:path";
import type { TestProject } from "vitest/node";
import { startDevServer } from "../../worker/embedded/dev-server.js";
import { findTemporal } from "../../worker/embedded/find-temporal.js";
import { freePorts, LOOPBACK } from "../../worker/embedded/ports.js";
import { missingTag } from "./programs.js";

/** Starts the one in-memory Temporal server that all test files share, unless the run is quick or `temporal` is missing. */
export default async function setup({ vite }: TestProject) {
  const binary = vite.config.mode === "quick" ? undefined : await findBinary();

  // A developer's own settings, in variables or in a profile, must never point a test at their cluster.
  for (const name of Object.keys(process.env)) if (/^(TEMPORAL|PERDURE)_/.test(name)) delete process.env[name];
  process.env.TEMPORAL_CONFIG_FILE = join(import.meta.dirname, "no-profiles.toml");

  if (binary === undefined) {
    // A test that lacks its tag must fail. With these unset it would install `temporal`, or reach the default address.
    process.env.PERDURE_TEMPORAL_CLI = missingTag("temporal");
    process.env.TEST_TEMPORAL_ADDRESS = `${LOOPBACK}:${(await freePorts({ closed: [] })).closed}`;
    return;
  }

  // Temporal's servers are written in Go, and spend less time on garbage if they may keep more of it.
  process.env.GOGC ??= "400";
  const server = await startDevServer({ binary, ui: true });
  process.env.PERDURE_TEMPORAL_CLI = binary;
  process.env.TEST_TEMPORAL_ADDRESS = server.address;
  process.env.TEST_TEMPORAL_UI = server.uiUrl;

  // Vitest skips the teardown when it is interrupted.
  process.once("exit", () => void server.stop());
  return () => server.stop();
}

/** Tests depend on package registries alone, so the official download is left out. */
const findBinary = () =>
  findTemporal({ downloadUrl: false }).catch(({ message }: Error) => {
    // The message's own advice includes TEMPORAL_ADDRESS, which the tests ignore.
    process.env.TEST_TEMPORAL_MISSING = message.replace(/\nInstall it .*/s, "").replace(/\n */g, " ");
    return undefined;
  });
