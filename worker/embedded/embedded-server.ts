import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../contracts/errors.js";
import { SERVER_FOLDER } from "../../storage/running-server.js";
import { findTemporal } from "./find-temporal.js";
import { joinSupervisor, type Lease } from "./join-supervisor.js";

export interface EmbeddedServerOptions {
  /** `PERDURE_HOME`. */
  home: string;
  /** Called when the `temporal` binary is installed or the server restarts. Default: writes a line on stderr. */
  onProgress?: (message: string) => void;
}

export interface EmbeddedServer {
  address: string;
  uiUrl: string;
  /** The server's process id, which a restart changes. */
  readonly pid: number;
  /** Gives up the server, as exiting also does. For the last user, it waits until the server has stopped. */
  release(): Promise<void>;
}

/** Keeps a server that dies as soon as it has started from taking a whole core. */
const RESTART_DELAY_MS = 250;

/** Joins the server of this home, starting it if nobody else has. If it dies while in use, it is started again. */
export async function acquireEmbeddedServer(options: EmbeddedServerOptions): Promise<EmbeddedServer> {
  const { onProgress = (message): void => console.error(message) } = options;
  const home = resolve(options.home);

  async function takeLease(): Promise<Lease> {
    try {
      const taken = await joinSupervisor(await prepareFolder(home), () => findTemporal({ onProgress }));
      taken.connection.unref();
      return taken;
    } catch (cause) {
      throw new Error(`The embedded server in ${home} did not start: ${messageOf(cause)}`, { cause });
    }
  }

  let lease = await takeLease();
  let released = false;
  const { address, uiUrl } = lease;

  async function restartWhenLost(): Promise<void> {
    for (;;) {
      await lease.closed;
      if (!released) await sleep(RESTART_DELAY_MS);
      if (released) return;
      onProgress("The embedded server stopped. Starting it again…");
      lease = await takeLease();
      if (released) lease.connection.ref().end();
      else if (lease.address !== address) onProgress(`Another program took ${address}. Run this command again.`);
    }
  }
  const watching = restartWhenLost().catch((error) => onProgress(messageOf(error)));

  return {
    address,
    uiUrl,
    get pid(): number {
      return lease.pid;
    },
    async release(): Promise<void> {
      released = true;
      lease.connection.ref().end();
      await watching;
    },
  };
}

/** Makes the server's folder, which only its owner may read, and keeps the runs' data out of Git. */
async function prepareFolder(home: string): Promise<string> {
  const folder = join(home, SERVER_FOLDER);
  await mkdir(home, { recursive: true });
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const homeIsProject = [".git", "package.json"].some((name) => existsSync(join(home, name)));
  const ignoreFile = join(homeIsProject ? folder : home, ".gitignore");
  if (!existsSync(ignoreFile)) await writeFile(ignoreFile, "*\n");
  return folder;
}
