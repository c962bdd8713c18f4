import { existsSync } from "node:fs";
import { relative } from "node:path";
import type { Command } from "commander";
import { messageOf } from "../../contracts/errors.js";
import { listChoices } from "../../contracts/text.js";
import { RUNS_QUERY } from "../../contracts/wire.js";
import type { Worker } from "../../worker/create-worker.js";
import { noteError, UsageError } from "../exit.js";
import { exitCodeOfStop, interruption, whenAborted } from "../interrupt.js";
import { note } from "../print.js";
import { DEFAULT_PORT } from "../serve/default-port.js";
import type { DevSite } from "../serve/dev-site.js";
import { type AcquiredServer, createWorkerOn, withServer } from "../server.js";
import { style } from "../style.js";
import { labelledTable } from "../table.js";

function readPort(given: string): number {
  if (/^\d+$/.test(given) && Number(given) <= 65_535) return Number(given);
  throw new UsageError(`--port must be a number up to 65535, not ${JSON.stringify(given)}`);
}

export default function dev(command: Command): void {
  command
    .summary("serve workflows, and reload them as they change")
    .description("Start the embedded server, its Web UI, the console, and a worker that reloads when a file changes.")
    .argument("<paths...>", "files or folders that export workflows and drivers")
    .option(
      "--port <port>",
      `of the console and the HTTP API; default: ${DEFAULT_PORT}, or else any that is free`,
      readPort,
    )
    .option("--who <name>", "who you are in the console", "dev")
    .option("--role <role>", "a role that you have there; repeat it for more", (role, roles: string[] = []) => [
      ...roles,
      role,
    ])
    .action(async (paths, { port, who, role: roles }) => {
      const missing = paths.find((path) => !existsSync(path));
      if (missing !== undefined) throw new UsageError(`${JSON.stringify(missing)} does not exist`);
      await withServer(async (server) => {
        const stopped = interruption();
        const { address, uiUrl, taskQueue } = server;
        const { openDevSite } = await import("../serve/dev-site.js");
        const site = await openDevSite(server, { port, who, roles });
        const link = `${site.origin}/?token=${site.token}`;
        const addresses = {
          console: link,
          server: address,
          "Web UI": uiUrl,
          "list query": RUNS_QUERY,
          "codec server": `${site.origin}/codec`,
          "task queue": taskQueue,
        };
        note(`${labelledTable(addresses).join("\n")}\n`);
        await serve(paths, server, site, stopped).finally(site.close);
        process.exitCode = exitCodeOfStop(stopped);
      });
    });
}

async function serve(paths: string[], server: AcquiredServer, site: DevSite, stopped: AbortSignal): Promise<void> {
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
          site.update(worker.config(), worker.workflows);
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
