// A bundle is made of three parts, which webpack compiles separately: the interpreter, zod, and the project's own files.
import { detachFromTemporal, type WebpackConfig } from "../../internals/temporal-bundler.js";
import type { Plugin } from "./compile.js";
import { sdkPackages } from "./link.js";

/** Configures webpack so that a part depends only on its code, and not on its folder or the version of Temporal's SDK. */
export function partConfig(config: WebpackConfig, main: string, plugins: Plugin[]): WebpackConfig {
  return {
    ...config,
    entry: [main],
    externals: Object.fromEntries(sdkPackages.map((name) => [name, `var __perdure_sdk__[${JSON.stringify(name)}]`])),
    optimization: { ...config.optimization, moduleIds: "natural" },
    output: { ...config.output, library: "part", strictModuleErrorHandling: true, asyncChunks: false },
    plugins: [...(config.plugins ?? []), ...plugins],
    module: {
      ...config.module,
      // Only a driver can use `import()`, a thread or a file's URL, so webpack must not bundle the files that they name.
      parser: { javascript: { commonjsMagicComments: true, import: false, url: false, worker: false } },
    },
  };
}

/** Wraps webpack's output in a function that takes a module cache, and returns the exports of the part's main module. */
export const asFunction = (code: string): string =>
  `(function (__perdure_modules__) {${detachFromTemporal(code, "__perdure_modules__")}\nreturn part;\n})`;
