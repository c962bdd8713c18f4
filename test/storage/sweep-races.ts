// What is stored again while `gc` runs must outlive it. Each store runs these with a real server behind the collector.
import { randomUUID } from "node:crypto";
import { Connection } from "@temporalio/client";
import { expect, onTestFinished, test, vi } from "vitest";
import { getContent, putContent } from "../../dist/storage/content.js";
import { openStorage } from "../../dist/storage/index.js";
import { collectGarbage } from "../../dist/worker/gc/collect-garbage.js";
import { keysIn } from "./scratch.js";
import { longPoll } from "./serve.js";

let emptyNamespace: Promise<string> | undefined;

async function register(service) {
  const namespace = `sweeps-${randomUUID()}`;
  await service.registerNamespace({ namespace, workflowExecutionRetentionPeriod: { seconds: 86_400 } });
  await vi.waitFor(() => service.listWorkflowExecutions({ namespace }), longPoll);
  return namespace;
}

/** `newStore` returns an empty store, with none of what `openStorage` adds. */
export function sweepRaces(newStore) {
  const bytes = Buffer.from('"stored twice"');

  async function setUp() {
    const connection = await Connection.connect({ address: process.env.TEST_TEMPORAL_ADDRESS });
    onTestFinished(() => connection.close());
    const service = connection.workflowService;
    emptyNamespace ??= register(service);
    const [store, namespace] = [newStore(), await emptyNamespace];
    const storage = openStorage({ home: "", storage: store });
    const hash = await putContent(storage, "values", bytes);
    await putContent(storage, "values", Buffer.from('"garbage"'));
    // With a negative age, everything is old enough.
    const gc = (changes = {}, minAgeMs = -5_000) =>
      collectGarbage({ storage: { ...storage, ...changes }, service, namespace, minAgeMs });
    return { store, storage, gc, hash, key: `values/${hash}` };
  }

  test("content that is stored again just before gc deletes it is readable throughout, and is put back", async () => {
    const { storage, gc, hash, key } = await setUp();
    const read = [];
    await gc({
      async delete(doomed) {
        if (doomed === key) await putContent(storage, "values", bytes);
        await storage.delete(doomed);
        if (doomed === key) read.push(await getContent(storage, "values", hash));
      },
    });
    expect(read).toEqual([bytes]);
    expect(await keysIn(storage)).toEqual([key]);
  });

  test("it is still readable if gc dies right after deleting it, and a later gc puts it back", async () => {
    const { storage, gc, hash, key } = await setUp();
    const dying = gc({
      async delete(doomed) {
        if (doomed === key) await putContent(storage, "values", bytes);
        await storage.delete(doomed);
        if (doomed === key) throw new Error("killed");
      },
    });
    await expect(dying).rejects.toThrow("killed");
    expect(await getContent(storage, "values", hash)).toEqual(bytes);

    async function* twoDaysLater(prefix) {
      for await (const object of storage.list(prefix)) {
        yield { ...object, modifiedAt: new Date(object.modifiedAt.getTime() - 2 * 86_400_000) };
      }
    }
    await gc({ list: twoDaysLater }, 7 * 86_400_000);
    expect((await keysIn(storage)).filter((each) => !each.startsWith("values/"))).toEqual([]);
    expect(await keysIn(storage)).toContain(key);
  });

  test("a writer that is paused until the whole sweep is over stores its content again", async () => {
    const { store, storage, gc, key } = await setUp();
    let [written, writing] = [() => {}, undefined];
    const hasWritten = new Promise<void>((resolve) => (written = resolve));
    const put = async (...args) => {
      await store.put(...args);
      written();
      await collecting;
    };
    const paused = openStorage({ home: "", storage: { ...store, put } });
    const collecting = gc({
      async delete(doomed) {
        if (doomed === key) writing = putContent(paused, "values", bytes);
        if (doomed === key) await hasWritten;
        await storage.delete(doomed);
      },
    });
    await collecting;
    await writing;
    expect(await keysIn(storage)).toEqual([key]);
  });

  test("a value that is stored during the mark phase keeps its old parts, to any depth", async () => {
    const { storage, gc, hash } = await setUp();
    const holderOf = (sha256) =>
      putContent(storage, "values", Buffer.from(`[{"$perdure":"stored","sha256":"${sha256}"}]`));
    const needed = [hash, await holderOf(hash)];
    await gc({
      async put(key, data) {
        needed.push(await holderOf(needed[1]));
        await storage.put(key, data);
      },
    });
    expect(await keysIn(storage)).toEqual(needed.map((each) => `values/${each}`).sort());
  });
}
