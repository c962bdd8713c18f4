// Which keeper owns a folder. Node has no file locks, and a pid may be another program's after a reboot. So a keeper
// listens on a socket with a random name, and claims the folder by writing that name there: the claim holds for
// exactly as long as the socket answers. A dead claim is never removed to make way, as two processes could do that at
// once. It is outbid by the next number, which only one of them can create.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { link, readdir, readFile, rm, stat, writeFile } from "node:fs/promises";
import { connect, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";

interface Claim {
  version: 1;
  socket: string;
  /** Tells the folder from a copy of it, which has a database of its own. */
  inode: string;
}

/** macOS allows 104 bytes, and cuts a longer path short in silence. */
const MAX_SOCKET_PATH = 100;

export function newSocketPath(): string {
  const name = `perdure-${randomBytes(8).toString("hex")}.sock`;
  if (process.platform === "win32") return `\\\\.\\pipe\\${name}`;
  const path = join(tmpdir(), name);
  return Buffer.byteLength(path) <= MAX_SOCKET_PATH ? path : join("/tmp", name);
}

/** A connection to the folder's keeper, if it has a living one. */
export async function connectToKeeper(folder: string): Promise<Socket | undefined> {
  return connectToClaim(folder, await highestClaim(folder));
}

/** Makes the listener at `socket` the folder's keeper, unless another is. */
export async function claim(folder: string, socket: string): Promise<boolean> {
  const previous = await highestClaim(folder);
  const rival = await connectToClaim(folder, previous);
  rival?.destroy();
  if (rival) return false;

  // A link appears whole or not at all, and fails if its name is taken.
  const ours = previous + 1;
  const draft = join(folder, `draft-${process.pid}.json`);
  await writeFile(draft, JSON.stringify({ version: 1, socket, inode: await inodeOf(folder) } satisfies Claim));
  try {
    await link(draft, claimPath(folder, ours));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EEXIST") return false;
    throw error;
  } finally {
    await rm(draft);
  }

  // Had we been paused for long, our number might be one that a later keeper has tidied away.
  const numbers = await claimNumbers(folder);
  if (Math.max(...numbers) > ours) return false;
  for (const number of numbers) if (number < ours) await rm(claimPath(folder, number), { force: true });
  return true;
}

const claimPath = (folder: string, number: number): string => join(folder, `keeper-${number}.json`);

const inodeOf = async (folder: string): Promise<string> => `${(await stat(folder, { bigint: true })).ino}`;

const highestClaim = async (folder: string): Promise<number> => Math.max(0, ...(await claimNumbers(folder)));

async function claimNumbers(folder: string): Promise<number[]> {
  return (await readdir(folder)).flatMap((name) => /^keeper-(\d+)\.json$/.exec(name)?.[1] ?? []).map(Number);
}

async function connectToClaim(folder: string, number: number): Promise<Socket | undefined> {
  try {
    const { socket, inode }: Claim = JSON.parse(await readFile(claimPath(folder, number), "utf8"));
    if (inode !== (await inodeOf(folder))) return undefined;
    const connection = connect(socket);
    await once(connection, "connect");
    return connection.on("error", () => {}); // "close" follows, and says all that matters.
  } catch (error) {
    // Only these prove that nobody is there. A claim that does not parse was cut short by a power failure.
    const { code = "" } = error as NodeJS.ErrnoException;
    if (error instanceof SyntaxError || ["ENOENT", "ECONNREFUSED", "ECONNRESET"].includes(code)) return undefined;
    throw error;
  }
}
