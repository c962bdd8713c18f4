import { existsSync } from "node:fs";
import { join } from "node:path";

/** A file of the reference material that may lie beside the checkout. Tests that need one skip where it is absent. */
export function sharedFile(path: string): string | undefined {
  const file = join(import.meta.dirname, "../../../shared", path);
  return existsSync(file) ? file : undefined;
}
