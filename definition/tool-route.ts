import { RunError } from "../contracts/errors.js";
import { listChoices } from "../contracts/text.js";
import { type DriverCard, driverKinds } from "./driver.js";
import { type ExecutableTool, hasExecute, ownDriver, type Tool } from "./tool.js";

/** A tool, and the drivers that may run it. */
export interface ToolRoute extends ToolChoice {
  candidates: readonly DriverCard[];
}

/** A route as a user may write it. */
export interface ToolChoice {
  tool: Tool;
  /** Default: the tool itself, which must then have `execute`. */
  candidates?: readonly (DriverCard | ExecutableTool)[];
  /** The id of the candidate to use. */
  driver?: string;
}

/** How a field names a tool: with its `candidates` or, if the tool has `execute`, without. */
export type ToolRef = ExecutableTool | (ToolChoice & ({ tool: ExecutableTool } | { candidates: object }));

/** Returns the route that a step or a field stands for, in which every candidate is a driver. */
export function routeOf(given: ToolChoice | ExecutableTool): ToolRoute {
  const {
    tool,
    candidates = hasExecute(tool) ? [tool] : [],
    driver,
  }: ToolChoice = "tool" in given ? given : { tool: given };
  return { tool, candidates: candidates.map((each) => ("implements" in each ? each : ownDriver(each))), driver };
}

/** Returns the driver that a route's calls go to, or throws `no_route`. */
export const driverOf = ({ tool, candidates, driver }: ToolRoute): DriverCard =>
  resolveDriver(tool, candidates, driver);

/** An exact version, `*`, or a caret range such as `^1.2.0`. A side that states no version matches any. */
function versionMatches(version: string | undefined, accepted: string | undefined): boolean {
  if (version === undefined || accepted === undefined || accepted === "*" || accepted === version) return true;
  if (!accepted.startsWith("^")) return false;
  const [have, floor] = [version, accepted.slice(1)].map((text) => text.split(".").map(Number)) as [number[], number[]];
  const firstDifference = floor.findIndex((part, i) => part !== have[i]);
  if (firstDifference === -1) return true;
  const firstNonZero = floor.findIndex((part) => part !== 0);
  const mayRise = firstNonZero !== -1 && firstDifference > firstNonZero;
  return mayRise && (have[firstDifference] ?? 0) > (floor[firstDifference] ?? 0);
}

/** Picks the driver for a call: the pin, the tool's default, the lowest cost, the order of kinds, then the id. */
export function resolveDriver<D extends DriverCard>(tool: Tool, candidates: readonly D[], pin?: string): D {
  const able = candidates.filter((driver) =>
    driver.implements.some((entry) => entry.tool === tool.id && versionMatches(tool.version, entry.version)),
  );
  const chosen =
    pin !== undefined
      ? able.find(({ id }) => id === pin)
      : (able.find(({ id }) => id === tool.defaultDriver) ?? able.sort(byPreference)[0]);
  if (chosen !== undefined) return chosen;

  const wanted = `"${tool.id}"${tool.version === undefined ? "" : ` at version ${tool.version}`}`;
  const which = pin === undefined ? "no candidate" : `no candidate with the pinned id "${pin}"`;
  throw new RunError(
    "no_route",
    `${which} implements ${wanted}. Candidates: ${listChoices(candidates.map(({ id }) => id))}.`,
  );
}

function byPreference(a: DriverCard, b: DriverCard): number {
  return (
    (a.cost ?? 0) - (b.cost ?? 0) || driverKinds.indexOf(a.kind) - driverKinds.indexOf(b.kind) || (a.id < b.id ? -1 : 1)
  );
}
