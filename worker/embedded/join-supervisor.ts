import { fork } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import type { RunningServer } from "../../storage/running-server.js";
import { connectToSupervisor } from "./folder-lock.js";
import type { Greeting, LockReport } from "./supervisor.js";

/** One use of the server. It lasts until the connection closes. */
export interface Lease extends RunningServer {
  connection: Socket;
  closed: Promise<void>;
}

/** An attempt fails if the supervisor was stopping, or if another command won a race to start one. */
const ATTEMPTS = 10;
const GREETING_TIMEOUT_MS = 200_000;

/** Connects to the folder's supervisor as a user. If there is none, it calls `findBinary` and starts one. */
export async function joinSupervisor(folder: string, findBinary: () => Promise<string>): Promise<Lease> {
  for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
    const connection = (await connectToSupervisor(folder)) ?? (await startSupervisor(folder, await findBinary()));
    if (!connection) continue;
    const closed = new Promise<void>((resolve) => connection.on("close", () => resolve()));
    const greeting = await readGreeting(connection);
    if (!greeting) continue;
    if (!("error" in greeting)) return { connection, closed, ...greeting };
    connection.end();
    await closed;
    throw new Error(greeting.error);
  }
  throw new Error(`its supervisor process stopped ${ATTEMPTS} times in a row before the server was ready`);
}

async function startSupervisor(folder: string, binary: string): Promise<Socket | undefined> {
  // Detached, so that Ctrl-C in this terminal does not reach a server that another terminal uses.
  const supervisor = fork(new URL("./supervisor.js", import.meta.url), [folder, binary], {
    detached: true,
    stdio: ["ignore", "ignore", "ignore", "ipc"],
    execArgv: [],
    cwd: tmpdir(),
  });
  try {
    const [report]: LockReport[] = await Promise.race([once(supervisor, "message"), once(supervisor, "disconnect")]);
    if (report?.error) throw new Error(report.error);
    return await connectToSupervisor(folder);
  } finally {
    if (supervisor.connected) supervisor.disconnect();
    supervisor.unref();
  }
}

/** Returns `undefined` if the supervisor stops before it has greeted. */
function readGreeting(connection: Socket): Promise<Greeting | undefined> {
  return new Promise((resolve, reject) => {
    let line = "";
    connection.setTimeout(GREETING_TIMEOUT_MS, () => {
      reject(new Error(`its supervisor process has not answered for ${GREETING_TIMEOUT_MS / 1000} s`));
      connection.destroy();
    });
    connection.on("close", () => resolve(undefined));
    connection.setEncoding("utf8").on("data", (text) => {
      line += text;
      if (!line.endsWith("\n")) return;
      connection.setTimeout(0);
      resolve(JSON.parse(line));
    });
  });
}
