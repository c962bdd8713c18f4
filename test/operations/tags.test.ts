// @module-tag temporal

import { randomBytes, randomUUID } from "node:crypto";
import { createClient } from "perdure/client";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { continued } from "../checkpoints/fill.js";
import { gatesOf } from "../client/harness.js";
import { eventually } from "../server/processes.js";
import { useOperations } from "./serve.js";

const values = [
  "acme",
  "ACME",
  "acme-2",
  "",
  "a=b",
  `it's "so" \\`,
  "x' OR 'a'='a",
  "♡ 🦊\n",
  "\ud83e",
  "x".repeat(1_000),
];

describe.concurrent.each([
  ["with", "default"],
  ["without", `untagged-${Date.now()}`],
])("on a namespace %s the search attributes", (_, namespace) => {
  const { client, serve, temporal, idsOf, plain, taskQueue } = useOperations("tags", namespace);
  const finds = (tags: object, ids: string[]) =>
    eventually(async () => expect(await idsOf({ tags })).toEqual(ids.toSorted()));

  test("runs are found by exactly their tags, wherever those come from, and to the end", async () => {
    if (namespace !== "default") {
      await temporal("operator", "namespace", "create");
      await eventually(() => client.list());
    }
    const early = (await client.start("tagged", { tags: { plan: "free", own: "1" } }, { tags: { plan: "pro" } })).runId;
    await finds({ plan: "pro" }, [early]);

    const stop = await serve();
    const ids = await Promise.all(
      values.map(async (customer) => (await client.start("tagged", { tags: { customer } })).runId),
    );
    const args = [{}, { tags: { by: "plain" } }];
    const { workflowId } = await plain.workflow.start("tagged", { taskQueue, workflowId: randomUUID(), args });
    for (const [index, customer] of values.entries()) await finds({ customer }, [ids[index]!]);
    await finds({ by: "plain" }, [workflowId]);
    await finds({ plan: "pro", own: "1" }, [early]);
    await finds({ plan: "free" }, []);
    await finds({ plan: "pro", customer: "acme" }, []);
    await expect(client.list({ tags: { customer: undefined as never } })).rejects.toThrow(
      '"customer" must be a string',
    );
    await gatesOf(client, ids[1]!);
    expect((await client.pending({ tags: { customer: "ACME" } })).gates.map(({ run }) => run.id)).toEqual([ids[1]]);

    await continued(plain, early);
    await finds({ plan: "pro", own: "1" }, [early]);
    await client.cancel(early);
    expect((await client.result(early)).metadata.tags).toEqual({ plan: "pro", own: "1" });
    const retried = (await client.retry(early)).runId;
    await finds({ plan: "pro", own: "1" }, [early, retried]);
    await plain.workflow.getHandle(workflowId).terminate();
    expect((await client.status(workflowId)).metadata.tags).toEqual({ by: "plain" });

    if (namespace === "default") {
      const query = `PerdureTags = "customer=acme-2" AND TaskQueue = "${taskQueue}"`;
      return expect((await plain.workflow.count(query)).count).toBe(1);
    }
    const attributes = { PerdureStatus: "Keyword", PerdureRoot: "Keyword", PerdureTags: "KeywordList" };
    const flags = Object.entries(attributes).flatMap(([name, type]) => ["--name", name, "--type", type]);
    await temporal("operator", "search-attribute", "create", ...flags);
    await eventually(() => plain.workflow.count('PerdureTags = "#"'));
    await finds({ customer: "acme" }, [ids[0]!]);
    // A worker that has the attribute replays what one without it wrote.
    await stop();
    await serve();
    await client.approve(ids[0]!, { approved: true });
    expect((await client.result(ids[0]!)).status).toBe("succeeded");
    await finds({ customer: "acme" }, [ids[0]!]);
  });
});

describe("with encryption", () => {
  const { client: keyless, serve, address, taskQueue, home } = useOperations("sealed");

  test("tags are compared with the key, and a client without it lists runs but refuses the filter", async () => {
    vi.stubEnv("PERDURE_ENCRYPTION_KEYS", `k:${randomBytes(32).toString("base64")}`);
    onTestFinished(() => void vi.unstubAllEnvs());
    const client = createClient({ address, taskQueue, home });
    onTestFinished(() => client.close());
    await serve();
    const tags = { email: "Ada <ada@example.com>" };
    const { runId } = await client.start("tagged", { tags });
    await client.approve(runId, { approved: true, step: "gate" });
    await eventually(async () =>
      expect((await client.list({ tags, status: "succeeded" })).runs).toMatchObject([{ tags }]),
    );
    expect((await keyless.list()).runs.map(({ run_id, tags }) => [run_id, tags])).toEqual([[runId, undefined]]);
    await expect(keyless.list({ tags })).rejects.toMatchObject({ code: "encryption_key_missing" });
  });
});
