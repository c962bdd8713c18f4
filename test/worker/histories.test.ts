// @module-tag slow
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { historyFromJSON } from "@temporalio/common/proto-utils";
import { Worker } from "@temporalio/worker";
import { checkReplay } from "perdure/testing";
import { createWorker } from "perdure/worker";
import { describe, expect, test } from "vitest";
import { BundleStore, versionOf } from "../../dist/worker/deploys/bundle-store.js";
import { makeCurrent } from "../../dist/worker/deploys/deploy.js";
import { Deployment } from "../../dist/worker/deploys/deployment.js";
import { prepare } from "../../dist/worker/prepare.js";
import { installRuntime } from "../../dist/worker/runtime.js";
import { client, project } from "./projects.js";

const corpus = join(import.meta.dirname, "../histories");
const paths = [join(corpus, "workflows.mjs")];
const releases = readdirSync(corpus)
  .filter((name) => /^\d/.test(name))
  .sort((a, b) => a.localeCompare(b, "en", { numeric: true }));

// A pinned run never meets a later interpreter, but `checkReplay` runs users' histories on it. This catches a change of
// commands that was not meant, and code that is not deterministic.
test.each(releases)("the interpreter replays the histories of %s", async (release) => {
  const { replayed } = await checkReplay({ paths, histories: join(corpus, release) });
  expect(replayed).toBeGreaterThan(8);
});

describe.each(releases)("the bundle that Perdure %s stored", (release) => {
  const folder = join(corpus, release);
  const bundle = gunzipSync(readFileSync(join(folder, "bundle.gz"))).toString();
  const app = project();

  test("replays its histories on the installed SDK", async () => {
    installRuntime();
    const config = { storage: { dir: join(folder, "storage") } };
    const { link, dataConverter } = await prepare({ ...app.options, paths, config });
    const histories = readdirSync(folder)
      .filter((name) => name.endsWith(".json"))
      .map((name) => historyFromJSON(JSON.parse(readFileSync(join(folder, name), "utf8"))))
      .map((history) => ({
        history,
        workflowId: history.events[0].workflowExecutionStartedEventAttributes.workflowId,
      }));
    const errors = [];
    for await (const { error } of Worker.runReplayHistories(
      { workflowBundle: link(bundle), dataConverter },
      histories,
    )) {
      errors.push(error);
    }
    expect(errors).toEqual(histories.map(() => undefined));
  });

  test("runs against the activities of today's worker", { tags: ["temporal"] }, async () => {
    const worker = await createWorker({ ...app.options, paths });
    const deployment = new Deployment(client.workflowService, "default", app.options.taskQueue);
    const { storage } = await prepare({ ...app.options, paths });
    await new BundleStore(storage, deployment).putBundle(bundle);
    await makeCurrent(deployment, versionOf(bundle));
    const { outputs, provenance } = await worker.runUntil(async () => (await app.start("calls")).result());
    expect(outputs.result).toBe("inner 1,2,3,4 1,2,3,4 1,2,3,4");
    expect(JSON.stringify(provenance)).toContain(versionOf(bundle));
  });
});
