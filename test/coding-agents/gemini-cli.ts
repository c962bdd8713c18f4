import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { cacheFolder, runProgram } from "../../worker/embedded/programs.js";

const VERSION = "0.72.0";

/** The folder that holds `gemini`. At 100 MB it is no dependency: npm installs it once, in the user's cache. */
export async function ensureGemini() {
  const folder = join(cacheFolder(), "test-programs", `gemini-cli-${VERSION}`);
  const bin = join(folder, "node_modules", ".bin");
  if (existsSync(bin)) return bin;

  // It is moved into place once it is whole. Of two at once, the first move wins.
  mkdirSync(dirname(folder), { recursive: true });
  const scratch = mkdtempSync(`${folder}-`);
  try {
    const flags = ["--prefix", scratch, "--ignore-scripts", "--omit=optional", "--no-audit", "--no-fund"];
    await runProgram("npm", ["install", ...flags, `@google/gemini-cli@${VERSION}`]);
    renameSync(scratch, folder);
  } catch (error) {
    rmSync(scratch, { recursive: true, force: true });
    if (!existsSync(bin)) throw error;
  }
  return bin;
}

/** Gemini CLI with a home of its own and a made-up key, talking to `url` and to nothing else. */
export function confinedGemini({ bin, home, url, key }: Record<"bin" | "home" | "url" | "key", string>) {
  const settings = {
    general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
    privacy: { usageStatisticsEnabled: false },
    telemetry: { enabled: false },
    tools: { useRipgrep: false },
    model: { name: "gemini-2.5-flash" },
    security: { auth: { selectedType: "gemini-api-key" } },
  };
  mkdirSync(join(home, ".gemini"));
  writeFileSync(join(home, ".gemini", "settings.json"), JSON.stringify(settings));
  const env = { HOME: home, GEMINI_API_KEY: key, GOOGLE_GEMINI_BASE_URL: url, GEMINI_CLI_TRUST_WORKSPACE: "true" };
  return { command: join(bin, "gemini"), inheritEnv: false, env };
}
