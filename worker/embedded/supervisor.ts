// The supervisor is a background process that runs one folder's Temporal server for as long as any command uses it.
// Commands share the server, so it cannot be the child of one of them. Each user holds a connection to the supervisor's
// socket. The kernel closes that connection however the user ends, and the last close stops the server.
import { once } from "node:events";
import { createServer, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../contracts/errors.js";
import type { RunningServer } from "../../storage/running-server.js";
import { acquireLock, newSocketPath } from "./folder-lock.js";
import { type PersistentServer, startPersistentServer } from "./persistent-server.js";

/** The one line that the supervisor writes to each user, once the server has started or failed to. */
export type Greeting = RunningServer | { error: string };

/** Tells the process that forked this one that the folder now has a supervisor, which may be another process. */
export type LockReport = { error?: string };

/** Temporal's index of runs lags behind the runs. This wait lets the last change reach it before the server stops. */
const VISIBILITY_LAG_MS = 50;

const [folder, binary] = process.argv.slice(2) as [string, string];

/** The process that forked this one counts as a user, until it has had the chance to connect. */
const users = new Set<Socket | "parent">(process.connected ? ["parent"] : []);
let server: Promise<PersistentServer> | undefined;
let stopping = false;

const socketPath = newSocketPath();
const listener = createServer({ allowHalfOpen: true }, accept);

process.on("disconnect", () => leave("parent"));
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, stop);

const locked = once(listener.listen(socketPath), "listening").then(() => acquireLock(folder, socketPath));
try {
  if ((await locked) && !stopping) server = startPersistentServer(folder, binary);
  // If the server dies, the supervisor exits, and its users start both again.
  server?.then(({ exited }) => exited.then(stop)).catch(() => {});
  report({});
} catch (error) {
  report({ error: messageOf(error) });
}

function report(message: LockReport): void {
  process.send?.(message, () => {
    if (!server || users.size === 0) void stop();
  });
}

async function accept(user: Socket): Promise<void> {
  users.add(user);
  user.on("error", () => {}).resume();
  for (const event of ["end", "close"]) user.on(event, () => leave(user));

  await locked.catch(() => {});
  const greeting = await server?.then(
    ({ address, uiUrl, pid }): Greeting => ({ address, uiUrl, pid }),
    (error): Greeting => ({ error: messageOf(error) }),
  );
  // A user that connects during the shutdown gets no greeting, and tries again when the exit closes its connection.
  if (greeting && !stopping) user.write(`${JSON.stringify(greeting)}\n`);
}

function leave(user: Socket | "parent"): void {
  if (!users.delete(user)) return;
  // The last user's connection stays open until we exit, so that it can wait for the server to be gone.
  if (users.size === 0) void stop();
  else if (user !== "parent") user.destroy();
}

async function stop(): Promise<void> {
  if (stopping) return;
  stopping = true;
  const started = await server?.catch(() => undefined);
  if (started) await sleep(VISIBILITY_LAG_MS).then(started.stop);
  // Closing the socket releases the lock, which is safe only once the server has closed the database.
  listener.close();
  process.exit(0);
}
