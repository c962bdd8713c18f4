import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { stripVTControlCharacters } from "node:util";
import { type BundleOptions, bundleWorkflowCode, DefaultLogger } from "@temporalio/worker";
import { sha256 } from "../../storage/content.js";
import { isDriverFile } from "../project/find-files.js";
import type { Project } from "../project/load-project.js";
import { isPackage } from "../project/package-files.js";
import { ProjectError, showFile } from "../project/project-error.js";
import { perdureVersion } from "../version.js";
import { cacheBundle, readCachedBundle } from "./bundle-cache.js";
import { driverModule, engineModules, entryModule } from "./generated-modules.js";
import { createRedirect, inline } from "./redirect.js";
import { tryBundle } from "./try-bundle.js";
import { type CompilationReport, createReport, sandboxConfig } from "./webpack-config.js";

export type BundlerOptions = Omit<BundleOptions, "workflowsPath" | "logger">;

/** Temporal wants a file that exists. The generated entry takes its place. */
const placeholder = fileURLToPath(import.meta.url);

/**
 * Modules that are evaluated once, and then frozen and shared by all runs. A project that configures zod keeps a copy
 * for each run, since a frozen one would refuse.
 */
function sharedModules({ modules }: Project): string[] {
  const own = [...modules.values()].filter(({ file }) => !isDriverFile(file));
  const zod = own.flatMap(({ imports }) =>
    [...imports].filter(([name]) => isPackage(name, "zod")).map(([, file]) => file),
  );
  const configuresZod = own.some(({ source }) => /\b(config|setErrorMap)\(/.test(source));
  return [...Object.values(engineModules), ...(configuresZod ? [] : zod)];
}

export function compilationError({ errors }: CompilationReport, cause: unknown): unknown {
  if (errors.length === 0) return cause;
  const lines = errors.slice(0, 5).map(({ file, message }) => {
    const [reason] = stripVTControlCharacters(message).split(/\n\s*(?:at |Caused by:)/);
    return `${file === undefined ? "a module" : showFile(file)} does not compile: ${reason}`;
  });
  return new ProjectError(`${lines.join("\n")}\nCorrect it, or move what only a driver needs to a *.driver.ts file.`);
}

async function compile(project: Project, options: BundlerOptions): Promise<{ code: string; files: string[] }> {
  const report = createReport();
  const redirect = createRedirect(project);
  const entry = inline(entryModule(project));
  const { code } = await bundleWorkflowCode({
    ...options,
    workflowsPath: placeholder,
    logger: new DefaultLogger("ERROR", () => undefined),
    preloadModules: [...sharedModules(project), ...(options.preloadModules ?? [])],
    webpackConfigHook(config) {
      const ours = sandboxConfig(
        config,
        (request, from) => (request === placeholder ? entry : redirect(request, from)),
        report,
      );
      return options.webpackConfigHook?.(ours) ?? ours;
    },
  }).catch((error) => Promise.reject(compilationError(report, error)));
  tryBundle(code, project, report.moduleFiles);
  return { code, files: [placeholder, ...report.moduleFiles.values()] };
}

function cacheKey(project: Project, options: BundlerOptions): string {
  const modules = [...project.modules.values()].map(({ file, source, exports, imports }) =>
    isDriverFile(file) ? [file, driverModule(exports)] : [file, source, [...imports]],
  );
  return sha256(JSON.stringify([perdureVersion, placeholder, entryModule(project), modules, options]));
}

/** The project's workflows and the interpreter, as one script for Temporal's sandbox. */
export async function bundleProject(project: Project, options: BundlerOptions, home: string): Promise<string> {
  // What a function would do to the bundle cannot be part of a key.
  if (options.webpackConfigHook || options.plugins?.length) return (await compile(project, options)).code;
  const folder = join(home, "compiled");
  const key = cacheKey(project, options);
  const cached = await readCachedBundle(folder, key);
  if (cached !== undefined) return cached;
  const { code, files } = await compile(project, options);
  await cacheBundle(folder, key, code, files);
  return code;
}

/** Temporal requires a source map. A real one is most of a bundle's size and load time; this maps each line to itself. */
export function withSourceMap(code: string): { code: string } {
  if (code.includes("\n//# sourceMappingURL=data:", code.lastIndexOf("\n"))) return { code };
  const file = `workflow-bundle-${sha256(code).slice(0, 12)}.js`;
  const map = {
    version: 3,
    file,
    sources: [file],
    names: [],
    mappings: `AAAA${";AACA".repeat(code.split("\n").length)}`,
  };
  return { code: `${code}\n//# sourceMappingURL=data:application/json;base64,${btoa(JSON.stringify(map))}` };
}
