import { RunError } from "../../contracts/errors.js";
import { resultLimits } from "../../contracts/results/result-ir.js";
import { readSource } from "./read-source.js";
import type { Workspace } from "./workspace.js";

const STANDARD_PATH = "contracts/standards/RESULT_STANDARD.md";

/** A standard that cannot be used fails the step, since going on would hold the agent to rules that nobody chose. */
export async function standardOf(workspace: Workspace): Promise<string | null> {
  const unusable = (why: string | undefined): never => {
    throw new RunError("input_invalid", `${STANDARD_PATH} in ${workspace.root} ${why}. Mend it or remove it.`);
  };
  const file = await workspace.locate(STANDARD_PATH);
  if (file.found === "nothing") return null;
  if (file.found !== "file")
    return unusable(file.found === "outside" ? "leads outside the workspace" : "is not a file");
  if (file.bytes > resultLimits.standardBytes) unusable(`is over the limit of ${resultLimits.standardBytes >> 10} KiB`);
  const { text, why } = await readSource(file);
  return (text ?? unusable(why)).trim() || null;
}
