import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { programPath } from "../support/programs.js";

/** Gemini CLI with a home of its own and a made-up key, talking to `url` and to nothing else. */
export function confinedGemini({ home, url, key }: Record<"home" | "url" | "key", string>) {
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
  return { command: programPath("gemini-cli"), inheritEnv: false, env };
}
