import { join } from "node:path";
import type { DataConverter } from "@temporalio/common";
import type { Environment } from "../contracts/environment.js";
import { defined } from "../contracts/json.js";
import { dataConverterFor, type OpenedStorage, openStorage } from "../storage/index.js";
import { readSettings } from "../storage/server-settings.js";
import { compileShell, link } from "./bundle/link.js";
import { type Config, checkConfig, loadConfig } from "./config.js";
import type { WorkerOptions } from "./options.js";
import { loadProgram, type Program } from "./program.js";
import { distFolder } from "./project/package-files.js";

export interface Prepared {
  home: string;
  program: Program;
  config: Config;
  storage: OpenedStorage;
  dataConverter: DataConverter;
  /** Gives Temporal's `workflowBundle` for the program's bundle, or for a stored one. */
  link(bundle: string, environment?: Environment): { code: string };
}

/** Does the part of a worker's start that needs no server, which a replay needs too. */
export async function prepare(options: WorkerOptions): Promise<Prepared> {
  const { home } = readSettings(options);
  const given = options.config === undefined ? await loadConfig() : checkConfig(options.config, "`config`");
  const program = await loadProgram(options.paths, options.bundlerOptions ?? {}, home);
  const config = { ...program.config, ...defined(given) };
  const storage = openStorage({ home, storage: config.storage });
  const payloadCodecs = [...(config.codecs ?? []), ...(options.dataConverter?.payloadCodecs ?? [])];
  const { payloadConverterPath = join(distFolder, "storage/payload-converter.cjs") } = options.dataConverter ?? {};
  const dataConverter = dataConverterFor(storage, { ...options.dataConverter, payloadConverterPath, payloadCodecs });
  const shell =
    program.bundle === undefined
      ? ""
      : await compileShell({
          ignoreModules: options.bundlerOptions?.ignoreModules,
          webpackConfigHook: options.bundlerOptions?.webpackConfigHook,
          workflowInterceptorModules: options.interceptors?.workflowModules,
          payloadConverterPath: dataConverter.payloadConverterPath,
          failureConverterPath: dataConverter.failureConverterPath,
          plugins: options.plugins,
        });
  return { home, program, config, storage, dataConverter, link: (...given) => link(shell, ...given) };
}
