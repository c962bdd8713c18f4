import { isBuiltin } from "node:module";
import { isDriverFile } from "../project/find-files.js";
import type { Project } from "../project/load-project.js";
import { isPackage } from "../project/package-files.js";
import { inline, type Redirect } from "./compile.js";
import {
  driverModule,
  engineModules,
  entryModule,
  perdureModule,
  stubModule,
  workflowFileName,
  workflowFiles,
} from "./generated-modules.js";
import { type Library, ownZod, requireFromLibrary, zodConvertersFile } from "./library.js";

/** Node's globals that the sandbox lacks. In a user's file each is a stub, which throws an error with a remedy. */
export const nodeGlobals = ["process", "fetch", "Buffer", "crypto", "performance", "setInterval", "setImmediate"];

export const globalName = (name: string): string => `perdure:global/${name}`;

const NODE_ONLY_PACKAGES = ["perdure", "@temporalio/activity", "@temporalio/client", "@temporalio/worker"];

/** A run that does not share its zod evaluates the converters only if it uses one. */
function convertersModule(library: Library): string {
  if (!library.files.includes(zodConvertersFile)) return "module.exports = undefined;";
  const converters = requireFromLibrary(library, zodConvertersFile);
  return `for (const name of ["v3", "v4"]) exports[name] = (...args) => ${converters}[name](...args);`;
}

/**
 * Decides what each import in the project's part becomes in the sandbox. The interpreter and zod come from the library.
 * Node's built-ins and Node-only packages become stubs, and a driver file becomes a description of its tools and drivers.
 */
export function createRedirect(project: Project, library: Library): Redirect {
  const fromLibrary = (file: string): string => inline(`module.exports = ${requireFromLibrary(library, file)};`);
  const named = new Map([
    ...Object.entries(engineModules).map(([name, file]) => [name, fromLibrary(file)] as const),
    ["perdure:workflows", inline(entryModule(project))],
    ...workflowFiles(project).map((file, index) => [workflowFileName(index), file] as const),
    ["perdure:zod", library.files.includes(ownZod) ? fromLibrary(ownZod) : inline(stubModule("zod"))],
    ["perdure:zod-converters", inline(convertersModule(library))],
    ["perdure", inline(perdureModule)],
  ]);
  return (request, importer) => {
    if (named.has(request)) return named.get(request);
    const own = project.modules.get(importer);
    const global = nodeGlobals.find((name) => request === globalName(name));
    // A package may test for these globals and fall back without them, so it must not be given a stub.
    if (global !== undefined) return inline(own ? stubModule(global) : `module.exports = globalThis.${global};`);

    const isTemporal = /[\\/]node_modules[\\/](@temporalio|protobufjs|@protobufjs)[\\/]/.test(importer);
    if (isTemporal) return undefined;
    const name = request.replace(/^node:/, "");
    if (name === "assert" || name === "assert/strict") {
      return inline(`module.exports = globalThis.${name.replace("/", ".")};`);
    }
    if (isBuiltin(request) || NODE_ONLY_PACKAGES.some((each) => isPackage(request, each))) {
      return inline(stubModule(name));
    }

    const file = own?.imports.get(request);
    const target = file === undefined ? undefined : project.modules.get(file);
    if (target !== undefined && isDriverFile(target.file)) return inline(driverModule(target.exports));
    // Use the file that was found when the project was loaded: that applied tsconfig's paths, and fell back to our zod.
    return file !== undefined && library.files.includes(file) ? fromLibrary(file) : target?.file;
  };
}
