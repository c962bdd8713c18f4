import { isBuiltin } from "node:module";
import { detachFromTemporal, type WebpackConfig } from "../../internals/temporal-bundler.js";
import { compile, inline, unescapePath } from "../bundle/compile.js";
import { isOwnImport, Resolver } from "../project/resolver.js";

interface Import {
  request?: string;
  contextInfo?: { issuer: string };
  dependencyType?: string;
}

const packageOf = (specifier: string): string => specifier.split("/", specifier.startsWith("@") ? 2 : 1).join("/");

/** Bundles the user's own files into one ES module. Packages stay outside, as they may hold native addons or data. */
export async function bundleForNode(entry: string): Promise<{ code: string; packages: string[] }> {
  const resolver = new Resolver();
  const packages = new Set<string>();

  /** Returns the user's file that an import leads to, or `undefined` for a package or a built-in. */
  function ownFile(request: string, importer: string): string | undefined {
    // The generated entry, which has no file, names the user's files by their full paths.
    if (!importer || importer.startsWith("data:")) return request;
    const file = isBuiltin(request) ? undefined : resolver.resolve(request, importer);
    if (file === undefined) return request.startsWith(".") ? request : undefined;
    return isOwnImport(request, file) ? file : undefined;
  }

  const configure = (config: WebpackConfig): WebpackConfig => ({
    ...config,
    entry: [inline(entry)],
    target: "node20",
    node: false,
    externalsPresets: { node: false },
    async externals({ request = "", contextInfo, dependencyType }: Import) {
      if (ownFile(request, unescapePath(contextInfo?.issuer ?? "")) !== undefined) return undefined;
      if (!isBuiltin(request)) packages.add(packageOf(request));
      // Perdure's loader gives every module a `require`.
      return `${dependencyType === "commonjs" ? "commonjs" : "module-import"} ${request}`;
    },
    optimization: { ...config.optimization, moduleIds: "natural" },
    output: { ...config.output, module: true, library: { type: "module" }, asyncChunks: false },
    module: { ...config.module, parser: { javascript: { importMeta: false, url: false, worker: false } } },
  });

  const { code } = await compile({}, ownFile, configure);
  return { code: detachFromTemporal(code, "{}"), packages: [...packages] };
}
