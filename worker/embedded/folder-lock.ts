// The lock that lets only one supervisor run the server in a folder. Node has no file locks, and after a reboot a pid
// may belong to another program. So a supervisor listens on a socket with a random name, and writes that name to a
// numbered lock file. The lock is held for exactly as long as the socket accepts connections.
//
// A stale lock file is not deleted to make way, since two processes could do that at once. Instead, the highest number
// holds the lock, and only one process can create the file with the next number.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { link, readdir, readFile, rm, stat, writeFile } from "node:fs/promises";
import { connect, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";

interface LockFile {
  version: 1;
  socket: string;
  /** Distinguishes the folder from a copy of it, which has a database of its own. */
  inode: string;
}

/** macOS allows 104 bytes, and silently truncates a longer path. */
const MAX_SOCKET_PATH = 100;

export function newSocketPath(): string {
  const name = `perdure-${randomBytes(8).toString("hex")}.sock`;
  if (process.platform === "win32") return `\\\\.\\pipe\\${name}`;
  const path = join(tmpdir(), name);
  return Buffer.byteLength(path) <= MAX_SOCKET_PATH ? path : join("/tmp", name);
}

/** Connects to the folder's supervisor, or returns `undefined` if none is running. */
export async function connectToSupervisor(folder: string): Promise<Socket | undefined> {
  return connectToHolder(folder, await highestLockNumber(folder));
}

/** Takes the lock for the listener at `socket`. Returns false if another supervisor holds it. */
export async function acquireLock(folder: string, socket: string): Promise<boolean> {
  const previous = await highestLockNumber(folder);
  const holder = await connectToHolder(folder, previous);
  holder?.destroy();
  if (holder) return false;

  // Creating a hard link is atomic, and fails if the name exists.
  const ours = previous + 1;
  const draft = join(folder, `draft-${process.pid}.json`);
  await writeFile(draft, JSON.stringify({ version: 1, socket, inode: await inodeOf(folder) } satisfies LockFile));
  try {
    await link(draft, lockPath(folder, ours));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EEXIST") return false;
    throw error;
  } finally {
    await rm(draft);
  }

  // If this process was paused for long, a later supervisor may have used our number and deleted its file.
  const numbers = await lockNumbers(folder);
  if (Math.max(...numbers) > ours) return false;
  for (const number of numbers) if (number < ours) await rm(lockPath(folder, number), { force: true });
  return true;
}

/** The file's name is shared with other versions of Perdure, which may use the same folder at the same time. */
const lockPath = (folder: string, number: number): string => join(folder, `keeper-${number}.json`);

const inodeOf = async (folder: string): Promise<string> => `${(await stat(folder, { bigint: true })).ino}`;

const highestLockNumber = async (folder: string): Promise<number> => Math.max(0, ...(await lockNumbers(folder)));

async function lockNumbers(folder: string): Promise<number[]> {
  return (await readdir(folder)).flatMap((name) => /^keeper-(\d+)\.json$/.exec(name)?.[1] ?? []).map(Number);
}

async function connectToHolder(folder: string, number: number): Promise<Socket | undefined> {
  try {
    const { socket, inode }: LockFile = JSON.parse(await readFile(lockPath(folder, number), "utf8"));
    if (inode !== (await inodeOf(folder))) return undefined;
    const connection = connect(socket);
    await once(connection, "connect");
    return connection.on("error", () => {}); // A "close" event follows, and callers handle that.
  } catch (error) {
    // Only these errors prove that the lock is stale. A lock file that does not parse was cut short by a power failure.
    const { code = "" } = error as NodeJS.ErrnoException;
    if (error instanceof SyntaxError || ["ENOENT", "ECONNREFUSED", "ECONNRESET"].includes(code)) return undefined;
    throw error;
  }
}
