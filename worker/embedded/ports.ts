import { once } from "node:events";
import { type AddressInfo, createServer, type Server } from "node:net";

export const LOOPBACK = "127.0.0.1";

async function listen(port: number): Promise<Server> {
  const server = createServer((socket) => socket.destroy()).listen(port, LOOPBACK);
  await once(server, "listening");
  return server;
}

/** A distinct free port for each name: the first free one of those it prefers, or else any. */
export async function freePorts<Name extends string>(
  preferences: Record<Name, readonly number[]>,
): Promise<Record<Name, number>> {
  const held = new Map<string, Server>();
  try {
    for (const [name, preferred] of Object.entries<readonly number[]>(preferences)) {
      let server: Server | undefined;
      for (const port of preferred) server ??= await listen(port).catch(() => undefined);
      held.set(name, server ?? (await listen(0)));
    }
    const ports = [...held].map(([name, server]) => [name, (server.address() as AddressInfo).port]);
    return Object.fromEntries(ports);
  } finally {
    await Promise.all([...held.values()].map((server) => once(server.close(), "close")));
  }
}
