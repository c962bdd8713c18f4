// What a TypeScript class does depends on its tsconfig.json: which kind of decorator it has, whether they get metadata, and
// whether fields are defined or assigned. Neither jiti, which compiles files for Node, nor Temporal's bundler reads those
// settings. So a file with a class is first turned into JavaScript here, the same for both.
import { createRequire } from "node:module";
import { dirname } from "node:path";
import type { Output } from "@swc/core";
import { getTsconfig } from "get-tsconfig";
import { messageOf, ProjectError } from "../../contracts/errors.js";
import { withEnumMetadata } from "../../internals/swc-output.js";
import { showFile } from "./show-file.js";

export interface ClassSettings {
  experimentalDecorators: boolean;
  emitDecoratorMetadata: boolean;
  useDefineForClassFields: boolean;
}

/** Returns the settings of the nearest tsconfig.json, or `undefined` for a file that they cannot affect. */
export function classSettingsOf(file: string, source: string): ClassSettings | undefined {
  if (!/\.[cm]?ts$/.test(file) || !/\bclass\b/.test(source)) return undefined;
  try {
    const options = getTsconfig(dirname(file))?.config.compilerOptions ?? {};
    const { experimentalDecorators = false, emitDecoratorMetadata = false, target = "esnext" } = options;
    const { useDefineForClassFields = !/^es(\d|201\d|202[01])$/i.test(target) } = options;
    return { experimentalDecorators, emitDecoratorMetadata, useDefineForClassFields };
  } catch (cause) {
    throw new ProjectError(`the tsconfig.json of ${showFile(file)} cannot be read: ${messageOf(cause)}`, { cause });
  }
}

/** Returns a file as JavaScript with a source map, or `undefined` if it has no class, or a syntax error. */
export function lowerClasses(file: string, source: string): Output | undefined {
  const settings = classSettingsOf(file, source);
  if (settings === undefined) return undefined;
  const { experimentalDecorators, emitDecoratorMetadata, useDefineForClassFields } = settings;
  const decorators = experimentalDecorators
    ? { legacyDecorator: true, decoratorMetadata: emitDecoratorMetadata }
    : { legacyDecorator: false, decoratorVersion: "2023-11" as const };
  // It is loaded late, since most projects never need it in this process.
  const swc: typeof import("@swc/core") = createRequire(import.meta.url)("@swc/core");
  try {
    const { code, map } = swc.transformSync(source, {
      filename: file,
      sourceFileName: file,
      sourceMaps: true,
      swcrc: false,
      jsc: {
        target: "es2022",
        parser: { syntax: "typescript", decorators: true },
        transform: { ...decorators, useDefineForClassFields },
        experimental: { keepImportAttributes: true },
      },
    });
    return { code: withEnumMetadata(code), map };
  } catch {
    // The compiler that comes next reports a syntax error, with its place.
    return undefined;
  }
}
