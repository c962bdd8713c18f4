import { existsSync } from "node:fs";
import { relative } from "node:path";
import type { Command } from "commander";
import { messageOf } from "../../contracts/errors.js";
import { listChoices } from "../../contracts/text.js";
import type { Worker } from "../../worker/create-worker.js";
import { noteError, UsageError } from "../exit.js";
import { exitCodeOfStop, interruption, whenAborted } from "../interrupt.js";
import { note } from "../print.js";
import { type AcquiredServer, createWorkerOn, withServer } from "../server.js";
import { style } from "../style.js";
import { labelledTable } from "../table.js";

export default function dev(command: Command): void {
  command
    .summary("serve workflows, and reload them as they change")
    .description("Start the embedded server, its Web UI, and a worker that reloads when a file changes.")
    .argument("<paths...>", "files or folders that export workflows and drivers")
    .action(async (paths: string[]) => {
      const missing = paths.find((path) => !existsSync(path));
      if (missing !== undefined) throw new UsageError(`${JSON.stringify(missing)} does not exist`);
      await withServer(async (server) => {
        const stopped = interruption();
        const { address, uiUrl, taskQueue } = server;
        note(`${labelledTable({ server: address, "Web UI": uiUrl, "task queue": taskQueue }).join("\n")}\n`);
        await serve(paths, server, stopped);
        process.exitCode = exitCodeOfStop(stopped);
      });
    });
}

async function serve(paths: string[], server: AcquiredServer, stopped: AbortSignal): Promise<void> {
  const { nextChange, snapshot, filesToWatchAfterError } = await import("../file-changes.js");
  const running = new Set<Promise<void>>();
  let current: { worker: Worker; retire: AbortController } | undefined;

  for (;;) {
    // Taken before loading, so that an edit made meanwhile counts as a change.
    const beforeLoading = snapshot(paths, current?.worker.files ?? []);
    let failure: string | undefined;
    try {
      const worker = await createWorkerOn(server, { paths, promote: true });
      const previous = current;
      current = { worker, retire: new AbortController() };
      const retired = AbortSignal.any([stopped, current.retire.signal]);
      const done = worker
        .runUntil(() => {
          previous?.retire.abort();
          note(`${style.green("✓")} Serving ${listChoices(worker.workflows)}`);
          return whenAborted(retired);
        })
        .catch(noteError)
        .finally(() => {
          previous?.retire.abort();
          running.delete(done);
        });
      running.add(done);
    } catch (error) {
      failure = messageOf(error);
      noteError(error);
      note(style.dim(current ? "The last code that loaded is still being served." : "Waiting for a change."));
    }

    const files = current?.worker.files ?? [];
    const suspects = () => (failure === undefined ? [] : filesToWatchAfterError(failure, beforeLoading.keys()));
    const look = () => snapshot(paths, [...files, ...suspects()]);
    const before = new Map([...look()].map(([file, stamp]) => [file, beforeLoading.get(file) ?? stamp]));
    const changed = await nextChange(before, look, stopped);
    if (changed === undefined) break;
    note(style.dim(`${relative(process.cwd(), changed)} changed`));
  }
  await Promise.all(running);
}
