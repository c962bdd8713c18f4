import { once } from "node:events";
import { connect, createServer } from "node:net";

const LOOPBACK = "127.0.0.1";

/** A proxy between one worker and the server's `port`. A stalled link keeps what it is sent, and delivers it late. */
export async function startLink(port) {
  const sockets = new Set();
  let stalled = false;

  function forward(from, to) {
    sockets.add(from.setNoDelay());
    from.on("data", (bytes) => to.write(bytes));
    from.on("error", () => {});
    from.on("close", () => {
      sockets.delete(from);
      to.destroy();
    });
    if (stalled) from.pause();
  }

  const proxy = createServer((worker) => {
    const server = connect(port, LOOPBACK);
    forward(worker, server);
    forward(server, worker);
  });
  await once(proxy.listen(0, LOOPBACK), "listening");

  return {
    address: `${LOOPBACK}:${proxy.address().port}`,
    stall() {
      stalled = true;
      for (const socket of sockets) socket.pause();
    },
    resume() {
      stalled = false;
      for (const socket of sockets) socket.resume();
    },
    reset() {
      for (const socket of sockets) socket.resetAndDestroy();
    },
    close() {
      proxy.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
