import { isRecord } from "../../contracts/json.js";
import { END, type Manifest, type ManifestStep } from "./manifest.js";
import { compensationIds, routedSteps, successorsOf } from "./routes.js";

/** The steps with which a run can end. */
export function lastSteps({ steps }: Manifest): ManifestStep[] {
  return routedSteps(steps, compensationIds(steps))
    .filter((stop) => successorsOf(stop).includes(END))
    .map(({ step }) => step);
}

/**
 * A manifest's `result`. One that ends with a map and declares an object with a single list, as an example of AIP-15
 * does, could never succeed without one, and can mean only one thing.
 */
export function resultOf(manifest: Manifest): Manifest["result"] {
  const { result, outputs } = manifest;
  if (result !== undefined || outputs.type !== "object" || !isRecord(outputs.properties)) return result;
  const [last, ...otherLasts] = lastSteps(manifest);
  const [[name, schema] = [], ...otherProperties] = Object.entries(outputs.properties);
  if (last?.kind !== "map" || name === undefined || otherLasts.length + otherProperties.length > 0) return undefined;
  return isRecord(schema) && schema.type === "array" ? { [name]: `$steps.${last.id}` } : undefined;
}
