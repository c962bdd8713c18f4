import { type Plugin, type WebpackConfig, withoutAnnotation } from "./compile.js";
import { MODULE_CACHE, sdkPackages } from "./link.js";

/** For a part of a bundle, which depends on the code alone: not on where it lies, nor on the version of Temporal's SDK. */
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
      // Only a driver can use `import()`, a thread or a file's URL, so what they name stays out of the bundle.
      parser: { javascript: { commonjsMagicComments: true, import: false, url: false, worker: false } },
    },
  };
}

/** Wraps webpack's output in a function that takes a module cache, and gives the exports of the part's main module. */
export const asFunction = (code: string): string =>
  `(function (__perdure_modules__) {\n${withoutAnnotation(code).replaceAll(MODULE_CACHE, "__perdure_modules__")}\nreturn part;\n})`;
