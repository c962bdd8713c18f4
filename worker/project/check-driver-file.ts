import { ProjectError } from "../../contracts/errors.js";
import { isRecord } from "../../contracts/json.js";
import type { Driver } from "../../definition/driver.js";
import type { Tool } from "../../definition/tool.js";
import type { EntryOptions } from "../../definition/tool-entry.js";
import { exportsOf, findWithin } from "./find-definitions.js";
import type { SourceModule } from "./module-loader.js";
import { showFile } from "./show-file.js";

const asTool = (value: unknown): (Tool & EntryOptions) | undefined =>
  isRecord(value) && Object.hasOwn(value, "id") && Object.hasOwn(value, "inputSchema") && !("steps" in value)
    ? (value as never)
    : undefined;

const whenOf = ({ approval }: Tool): unknown => (typeof approval === "object" ? approval?.when : undefined);

/**
 * Refuses a function that a driver file's tool would lose on its way to the sandbox. Only `approval.when` is found again,
 * and only in the driver's own copy of the tool.
 */
export function checkDriverFile({ file, exports }: SourceModule, drivers: Map<string, Driver>): void {
  const implemented = [...drivers.values()].flatMap(({ implementations }) => implementations.map(({ tool }) => tool));
  for (const tool of findWithin(exportsOf(exports), asTool)) {
    const exported = `${showFile(file)} exports`;
    if (tool.toModelOutput !== undefined) {
      const remedy = `Give it in an entry of the agent's "tools": { tool, toModelOutput }.`;
      throw new ProjectError(
        `${exported} the tool "${tool.id}" with a "toModelOutput", which cannot leave a driver file. ${remedy}`,
      );
    }
    if (whenOf(tool) && implemented.some((own) => own.id === tool.id && whenOf(own) !== whenOf(tool))) {
      const remedy = `Give that "approval" where the tool is called: in its step, or in its entry of an agent's "tools".`;
      throw new ProjectError(
        `${exported} a copy of the tool "${tool.id}" with another "approval.when" than its driver has. ${remedy}`,
      );
    }
  }
}
