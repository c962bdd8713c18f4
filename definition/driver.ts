import type { ListedTool } from "../contracts/agents/listed-tools.js";
import type { TemporalTarget } from "../contracts/temporal-target.js";
import type { Implementation, ToolCall } from "./tool.js";

/** In the order that breaks a tie between candidates. */
export const driverKinds = ["builtin", "sdk", "http", "mcp", "cli"] as const;

export type DriverKind = (typeof driverKinds)[number];

/** All that workflow code needs of a driver, and all that the stub of a `*.driver.ts` export carries. */
export interface DriverCard {
  id: string;
  kind: DriverKind;
  /** Relative to the other candidates: the lowest wins. Default: 0. */
  cost?: number;
  implements: readonly { tool: string; version?: string; temporal?: TemporalTarget }[];
}

export interface Driver extends DriverCard {
  name: string;
  description: string;
  implementations: readonly Implementation[];
  /** An `mcpDriver`'s: the tools of its server, which nobody has declared. */
  "~server"?: {
    list(signal: AbortSignal): Promise<ListedTool[]>;
    call(name: string, call: ToolCall): Promise<unknown>;
  };
}

// On the global object, so that a second copy of the package, as a user's file may import, reports here too.
const listenerKey: unique symbol = Symbol.for("perdure.onDriverDefined");
const shared = globalThis as { [listenerKey]?: (driver: Driver) => void };

export function defineDriver(driver: Driver): Driver {
  shared[listenerKey]?.(driver);
  return driver;
}

/**
 * Returns every driver that is defined while `load` runs. This is how a worker finds a driver that is neither exported
 * nor visible in a step, such as one that only a map's `body` names. Calls must not overlap.
 */
export async function collectDrivers<T>(load: () => Promise<T>): Promise<{ loaded: T; drivers: Driver[] }> {
  const drivers: Driver[] = [];
  shared[listenerKey] = (driver) => drivers.push(driver);
  try {
    return { loaded: await load(), drivers };
  } finally {
    delete shared[listenerKey];
  }
}
