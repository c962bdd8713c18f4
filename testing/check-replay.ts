import { existsSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { HistoryAndWorkflowId } from "@temporalio/client";
import { findHistoryFiles, RECORDED_STORAGE, readHistoryFile } from "../client/history-files.js";
import { messageOf } from "../contracts/errors.js";
import { clip } from "../contracts/text.js";
import { sandboxTimeout } from "../internals/temporal-sandbox-node.js";
import type { Config } from "../worker/config.js";
import { prepare } from "../worker/prepare.js";
import { RefusingWorker } from "../worker/refusals/judge.js";
import { installRuntime } from "../worker/runtime.js";

export interface ReplayOptions {
  /** Files and folders that hold the new code of the workflows. */
  paths: readonly string[];
  /** A history in Temporal's JSON, or a folder of them. */
  histories: string;
  /** The codecs and storage that the histories were written with. `perdure.config.ts` is not read. */
  config?: Config;
}

export async function checkReplay({ paths, histories, config }: ReplayOptions): Promise<{ replayed: number }> {
  const files = await findHistoryFiles(histories);
  const recorded: HistoryAndWorkflowId[] = [];
  for (const file of files) {
    const { workflowId, events } = await readHistoryFile(file);
    recorded.push({ workflowId, history: { events } });
  }

  const home = await mkdtemp(join(tmpdir(), "perdure-replay-"));
  try {
    const beside = join(dirname(files[0] as string), RECORDED_STORAGE);
    const storage = existsSync(beside) ? { dir: beside } : config?.storage;
    const { program, dataConverter, link } = await prepare({ paths, home, config: { ...config, storage } });
    if (program.bundle === undefined) throw new Error(`no workflow found in ${paths.join(", ")}`);
    installRuntime();

    const failures: string[] = [];
    let replayed = 0;
    const options = { ...sandboxTimeout, workflowBundle: link(program.bundle), dataConverter };
    // Results come in the order of the histories.
    for await (const { error } of RefusingWorker.runReplayHistories(options, recorded)) {
      if (error !== undefined) failures.push(`  ${files[replayed]}: ${clip(messageOf(error), 1_000)}`);
      replayed++;
    }
    if (failures.length === 0) return { replayed };
    throw new Error(`${failures.length} of ${files.length} histories do not replay:\n${failures.join("\n")}`);
  } finally {
    await rm(home, { recursive: true, force: true });
  }
}
