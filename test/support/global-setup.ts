import { join } from "node:path";
import { startDevServer } from "../../worker/embedded/dev-server.js";
import { ensureTemporal } from "./programs.js";

/** Starts the one in-memory Temporal server that all test files share. */
export default async function setup() {
  const binary = await ensureTemporal();

  // A developer's own settings, in variables or in a profile, must never point a test at their cluster.
  for (const name of Object.keys(process.env)) if (/^(TEMPORAL|PERDURE)_/.test(name)) delete process.env[name];
  process.env.TEMPORAL_CONFIG_FILE = join(import.meta.dirname, "no-profiles.toml");
  process.env.AWS_EC2_METADATA_DISABLED = "true";

  const server = await startDevServer({ binary, ui: true });
  process.env.PERDURE_TEMPORAL_CLI = binary;
  process.env.TEST_TEMPORAL_ADDRESS = server.address;
  process.env.TEST_TEMPORAL_UI = server.uiUrl;

  // Vitest skips the teardown when it is interrupted.
  process.once("exit", () => void server.stop());
  return () => server.stop();
}
