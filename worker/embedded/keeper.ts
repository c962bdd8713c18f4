// The keeper: a process apart from any terminal, which runs one folder's server for as long as anyone uses it.
// To use the server is to hold a connection to the keeper, so the kernel counts the users, however they end.
import { once } from "node:events";
import { createServer, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../contracts/errors.js";
import type { RunningServer } from "../../storage/running-server.js";
import { claim, newSocketPath } from "./claims.js";
import { type StoredServer, startStoredServer } from "./stored-server.js";

/** The one line that a keeper writes to each user, once the server has started or failed to. */
export type Greeting = RunningServer | { error: string };

/** What a keeper tells the process that forked it, once the folder has a keeper: itself or a rival. */
export type ClaimReport = { error?: string };

/** Lists of runs trail the runs themselves. This lets the last user's last change reach them. */
const SETTLE_MS = 50;

const [folder, binary] = process.argv.slice(2) as [string, string];

/** The process that forked us counts too, until it has had the chance to connect. */
const users = new Set<Socket | "parent">(process.connected ? ["parent"] : []);
let server: Promise<StoredServer> | undefined;
let stopping = false;

const socketPath = newSocketPath();
const listener = createServer({ allowHalfOpen: true }, admit);

process.on("disconnect", () => leave("parent"));
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, stop);

const claimed = once(listener.listen(socketPath), "listening").then(() => claim(folder, socketPath));
try {
  if ((await claimed) && !stopping) server = startStoredServer(folder, binary);
  // If the server dies, so do we, and our users start both again.
  server?.then(({ exited }) => exited.then(stop)).catch(() => {});
  report({});
} catch (error) {
  report({ error: messageOf(error) });
}

function report(message: ClaimReport): void {
  process.send?.(message, () => {
    if (!server || users.size === 0) void stop();
  });
}

async function admit(user: Socket): Promise<void> {
  users.add(user);
  user.on("error", () => {}).resume();
  for (const event of ["end", "close"]) user.on(event, () => leave(user));

  await claimed.catch(() => {});
  const greeting = await server?.then(
    ({ address, uiUrl, pid }): Greeting => ({ address, uiUrl, pid }),
    (error): Greeting => ({ error: messageOf(error) }),
  );
  // One who comes while we stop hears nothing, and tries again when our exit closes the connection.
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
  if (started) await sleep(SETTLE_MS).then(started.stop);
  // Only now may the claim lapse: the database is free.
  listener.close();
  process.exit(0);
}
