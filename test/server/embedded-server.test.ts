// @module-tag temporal
// @module-tag ps
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { Client, Connection } from "@temporalio/client";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { parseRunningServer } from "../../dist/storage/running-server.js";
import { acquireEmbeddedServer } from "../../dist/worker/embedded/index.js";
import { eventually, processesNaming, scratchFolder, startNode } from "./processes.js";

afterEach(() => vi.unstubAllEnvs());

async function acquire(home: string, onProgress = (_: string) => {}) {
  const server = await acquireEmbeddedServer({ home, onProgress });
  onTestFinished(() => server.release());
  return server;
}

/** A command in a terminal of its own, which uses the server until its stdin ends. */
async function startUser(home: string) {
  const script = `
    import { acquireEmbeddedServer } from ${JSON.stringify(new URL("../../dist/worker/embedded/index.js", import.meta.url))};
    const server = await acquireEmbeddedServer({ home: process.env.PERDURE_HOME });
    console.log(JSON.stringify(server));
    process.stdin.resume().on("end", () => server.release());`;
  const user = startNode(["--input-type=module", "-e", script], { env: { PERDURE_HOME: home } });
  return { ...user, server: await eventually(() => JSON.parse(user.output.stdout)) };
}

async function withClient<T>(address: string, use: (client: Client) => Promise<T>) {
  const connection = await Connection.connect({ address });
  return use(new Client({ connection })).finally(() => connection.close());
}
const startRun = (address: string, workflowId: string) =>
  withClient(address, (client) => client.workflow.start("parked", { workflowId, taskQueue: "nobody" }));
const statusOf = (address: string, id: string) =>
  withClient(address, async (client) => (await client.workflow.getHandle(id).describe()).status.name);

const serversOf = (home: string) => processesNaming(join(home, "server", "database"));
const supervisorsOf = (home: string) => processesNaming(`supervisor.js ${home}`);

test("a run outlives the server, which keeps closed runs for 30 days and leaves nothing running", async () => {
  const home = join(scratchFolder(), "a home with spaces");
  const runningFile = join(home, "server", "running.json");
  const first = await acquire(home);
  await startRun(first.address, "kept");
  const { address, uiUrl, pid } = first;
  expect(parseRunningServer(readFileSync(runningFile, "utf8"))).toEqual({ address, uiUrl, pid });
  expect(await (await fetch(uiUrl)).text()).toContain("<html");
  await first.release();
  expect(serversOf(home)).toEqual([]);
  expect(existsSync(runningFile)).toBe(false);
  expect(readFileSync(join(home, ".gitignore"), "utf8")).toBe("*\n");

  const second = await acquire(home);
  expect(await statusOf(second.address, "kept")).toBe("RUNNING");
  const { config } = await withClient(second.address, (client) =>
    client.workflowService.describeNamespace({ namespace: "default" }),
  );
  expect(Number(config?.workflowExecutionRetentionTtl?.seconds)).toBe(30 * 86_400);
});

test("commands that start at once share one server, which lasts until the last of them ends, however each ends", async () => {
  const home = scratchFolder();
  const users = await Promise.all([1, 2, 3, 4].map(() => startUser(home)));
  const { address, pid } = users[0]!.server;
  expect(users.map((user) => user.server.pid)).toEqual([pid, pid, pid, pid]);

  // Ctrl-C signals a terminal's whole process group. Whichever of them started the server is among these.
  const last = await startUser(home);
  for (const user of users) process.kill(-user.pid, "SIGINT");
  await Promise.all(users.map((user) => user.exited));
  await startRun(address, "still-served");
  expect(serversOf(home)).toEqual([pid]);

  await last.kill();
  await eventually(() => expect(processesNaming(home)).toEqual([]));
});

test("a command that arrives while the server is stopping gets a working one", async () => {
  const home = scratchFolder();
  const leaving = await acquire(home);
  await startRun(leaving.address, "handed-over");
  const [, arriving] = await Promise.all([leaving.release(), acquire(home)]);
  expect(await statusOf(arriving.address, "handed-over")).toBe("RUNNING");
  expect(serversOf(home)).toEqual([arriving.pid]);
});

test("killing every Node process orphans no server, and what they leave behind stops no later command", async () => {
  const home = scratchFolder();
  const user = await startUser(home);
  await startRun(user.server.address, "survivor");
  process.kill(user.pid, "SIGSTOP"); // Or it would notice, and start another.
  for (const pid of supervisorsOf(home)) process.kill(pid, "SIGKILL");
  await user.kill();
  await eventually(() => expect(processesNaming(home)).toEqual([]));

  // As after a reboot: the pid is now a stranger's, here our own.
  writeFileSync(join(home, "server", "running.json"), JSON.stringify({ ...user.server, version: 1, pid: process.pid }));
  expect(await statusOf((await acquire(home)).address, "survivor")).toBe("RUNNING");
});

test("a server or supervisor that dies while in use is started again", async () => {
  const home = scratchFolder();
  const messages: string[] = [];
  const server = await acquire(home, (message) => messages.push(message));
  await startRun(server.address, "revived");
  for (const victim of [() => server.pid, () => supervisorsOf(home)[0]!]) {
    const before = server.pid;
    process.kill(victim(), "SIGKILL");
    await eventually(() => expect(server.pid).not.toBe(before));
    expect(serversOf(home)).toEqual([server.pid]);
  }
  expect(messages[0]).toContain("Starting it again");
  expect(await statusOf((await acquire(home)).address, "revived")).toBe("RUNNING");
});

test("the last ports are kept where they are free, and a taken one is no failure", async () => {
  const listen = async () => {
    const server = createServer().listen(0, "127.0.0.1");
    await once(server, "listening");
    return { server, port: (server.address() as AddressInfo).port };
  };
  const [taken, free] = [await listen(), await listen()];
  onTestFinished(() => void taken.server.close());
  free.server.close();

  const home = scratchFolder();
  mkdirSync(join(home, "server"));
  writeFileSync(join(home, "server", "ports.json"), JSON.stringify({ version: 1, grpc: taken.port, ui: free.port }));
  const { address, uiUrl } = await acquire(home);
  expect(uiUrl).toBe(`http://127.0.0.1:${free.port}`);
  expect(address).not.toBe(`127.0.0.1:${taken.port}`);
  const ports = JSON.parse(readFileSync(join(home, "server", "ports.json"), "utf8"));
  expect(`127.0.0.1:${ports.grpc}`).toBe(address);
});

test("a copy of a home in use, with files that a power failure cut short, gets a server of its own", async () => {
  const [home, copy] = [scratchFolder(), scratchFolder()];
  const original = await acquire(home);
  cpSync(join(home, "server", "keeper-1.json"), join(copy, "server", "keeper-1.json"));
  mkdirSync(join(copy, "server", "database.draft"));
  for (const file of ["ports.json", "database.draft/temporal.db"]) writeFileSync(join(copy, "server", file), "{");
  writeFileSync(join(copy, "package.json"), "{}");

  expect((await acquire(copy)).pid).not.toBe(original.pid);
  expect(existsSync(join(copy, ".gitignore")), "a project's own files must not be ignored").toBe(false);
});

test("a damaged database is named in the error, and left as it is", async () => {
  const home = scratchFolder();
  const database = join(home, "server", "database", "temporal.db");
  mkdirSync(join(database, ".."), { recursive: true });
  writeFileSync(database, "not a database ".repeat(100));

  await expect(acquire(home)).rejects.toThrow(/server in .* did not start: .*not a database.*move .*database/is);
  expect(readFileSync(database, "utf8")).toBe("not a database ".repeat(100));
  await eventually(() => expect(processesNaming(home)).toEqual([]));
});

test("a `temporal` that is some other program fails with its own words", async () => {
  const home = scratchFolder();
  writeFileSync(join(home, "temporal"), "#!/bin/sh\necho 'unknown command: server' >&2\nexit 1\n", { mode: 0o755 });
  vi.stubEnv("PERDURE_TEMPORAL_CLI", join(home, "temporal"));
  await expect(acquire(home)).rejects.toThrow(/stopped while starting: unknown command: server/);
});
