import { isRecord } from "../contracts/json.js";

/** The embedded server's folder, under `PERDURE_HOME`. */
export const SERVER_FOLDER = "server";

/** The file in that folder that says where the server listens. A crash leaves it behind: check that `pid` lives. */
export const RUNNING_SERVER_FILE = "running.json";

export interface RunningServer {
  address: string;
  uiUrl: string;
  pid: number;
}

export function formatRunningServer({ address, uiUrl, pid }: RunningServer): string {
  return JSON.stringify({ version: 1, address, uiUrl, pid });
}

/** Returns nothing for a file that is damaged, half written, or of another version. */
export function parseRunningServer(text: string): RunningServer | undefined {
  try {
    const value: unknown = JSON.parse(text);
    if (!isRecord(value) || value.version !== 1) return undefined;
    const { address, uiUrl, pid } = value;
    const isWhole = typeof address === "string" && typeof uiUrl === "string" && typeof pid === "number";
    return isWhole ? { address, uiUrl, pid } : undefined;
  } catch {
    return undefined;
  }
}
