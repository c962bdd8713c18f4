import { type ChildProcess, fork } from "node:child_process";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import type { RunningServer } from "../../storage/running-server.js";
import { connectToKeeper } from "./claims.js";
import type { ClaimReport, Greeting } from "./keeper.js";

/** One use of the server. It lasts until the connection closes. */
export interface Lease extends RunningServer {
  connection: Socket;
  closed: Promise<void>;
}

/** A try is lost to a keeper that was stopping, or to a race with another command. */
const ATTEMPTS = 10;
const GREETING_TIMEOUT_MS = 200_000;

/** Becomes a user of the folder's keeper, starting one if there is none. Only then is the binary needed. */
export async function joinKeeper(folder: string, findBinary: () => Promise<string>): Promise<Lease> {
  for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
    const connection = (await connectToKeeper(folder)) ?? (await startKeeper(folder, await findBinary()));
    if (!connection) continue;
    const closed = new Promise<void>((resolve) => connection.on("close", () => resolve()));
    const greeting = await readGreeting(connection);
    if (!greeting) continue;
    if (!("error" in greeting)) return { connection, closed, ...greeting };
    connection.end();
    await closed;
    throw new Error(greeting.error);
  }
  throw new Error(`its keeper process stopped ${ATTEMPTS} times in a row before the server was ready`);
}

async function startKeeper(folder: string, binary: string): Promise<Socket | undefined> {
  // Detached, so that Ctrl-C in this terminal does not reach a server that another terminal uses.
  const keeper = fork(new URL("./keeper.js", import.meta.url), [folder, binary], {
    detached: true,
    stdio: ["ignore", "ignore", "ignore", "ipc"],
    execArgv: [],
    cwd: tmpdir(),
  });
  try {
    const { error } = await claimReport(keeper);
    if (error) throw new Error(error);
    return await connectToKeeper(folder);
  } finally {
    if (keeper.connected) keeper.disconnect();
    keeper.unref();
  }
}

function claimReport(keeper: ChildProcess): Promise<ClaimReport> {
  return new Promise((resolve, reject) => {
    keeper.once("message", (report: ClaimReport) => resolve(report));
    keeper.once("disconnect", () => resolve({}));
    keeper.once("error", reject);
  });
}

/** Gives nothing if the keeper stops first. */
function readGreeting(connection: Socket): Promise<Greeting | undefined> {
  return new Promise((resolve, reject) => {
    let line = "";
    connection.setTimeout(GREETING_TIMEOUT_MS, () => {
      reject(new Error(`its keeper process has not answered for ${GREETING_TIMEOUT_MS / 1000} s`));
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
