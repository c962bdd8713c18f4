// @module-tag temporal
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { backtestsOn } from "../backtest/past-runs.js";
import { dice } from "../chaos/dice.mjs";
import { buildWorkflow, operator } from "../engine/fixtures/generated.js";
import { callsOf, labelsOf } from "../engine/fixtures/probe.js";
import { sampleShapes } from "../engine/shapes.js";
import { inProcessHost, temporalRun } from "../support/hosts.js";
import { twoVersions } from "./two-versions.js";

const seed = Number(process.env.SEED ?? 15);
const cases = sampleShapes(seed, Number(process.env.WORKFLOWS ?? 14)).map((shapes, n) => ({
  id: `generated-${n}`,
  shapes,
}));

// The two versions differ only in a workflow that is never run.
const { app, client, temporal, versions, use } = twoVersions((fixed) =>
  [
    `import { buildWorkflow } from ${JSON.stringify(`${import.meta.dirname}/../engine/fixtures/generated.ts`)};`,
    `export const other = buildWorkflow("other-${fixed}", [{ kind: "transform" }]);`,
    ...cases.map(({ id, shapes }, n) => `export const w${n} = buildWorkflow("${id}", ${JSON.stringify(shapes)});`),
  ].join("\n"),
);

const backtest = backtestsOn({ ...app.options, address: app.options.connection.address });

/** Answers the run's gates as they open, until it ends. */
async function operate(run: any) {
  const decide = operator();
  await run.until(({ metadata, timestamps }: any) => {
    void (async () => {
      for (const decision of decide(metadata.pending ?? [])) await run.approve(decision).catch(() => {});
    })();
    return timestamps.ended_at;
  });
  return run.result();
}

const essence = ({ run_id, status, outputs, error, metadata }: any) => ({
  ...{ status, outputs, error: [error.code, error.message] },
  calls: labelsOf(run_id).sort(),
  keys: new Set(callsOf(run_id).map(({ key }) => key)).size,
  undone: metadata.compensation?.undone.toSorted(),
});

/** A run may end first, or be about to fail, as some of these workflows do on any code. */
const excused = ["closed", "cancelled", "new_code_fails"];

test("generated workflows that are upgraded to their own code at random moments end as they would have", {
  timeout: 600_000,
}, async () => {
  let [current, upgrades] = [versions.fixed, 0];
  for (let from = 0; from < cases.length; from += 7) {
    const group = cases.slice(from, from + 7);
    const started = await Promise.all(group.map(({ id }) => client.start(id, 1)));
    // Held from their first task on, they have not ended by the time that the other version is current.
    await Promise.all(started.map(({ runId }) => client.pause(runId)));
    const runs = started.map(({ runId }) => temporalRun(temporal.workflow.getHandle(runId)));
    let open = true;
    const endings = Promise.all(runs.map(operate)).finally(() => (open = false));
    for (let round = 0; open && round < 3; round++) {
      current = current === versions.fixed ? versions.old : versions.fixed;
      await use(current);
      const moving = runs.map(async ({ id }, n) => {
        await client.unpause(id);
        await sleep(dice(seed, `${from + n} ${round}`).between(0, 700));
        await client.upgrade(id).catch((error) => expect(excused, error.message).toContain(error.data?.reason));
        if (round < 2) await client.pause(id);
      });
      await Promise.all(moving);
    }
    for (const [n, envelope] of (await endings).entries()) {
      const { id, shapes } = group[n];
      const undisturbed = await operate(await inProcessHost().start(buildWorkflow(id, shapes), 1));
      expect(essence(envelope), `${id} of the seed ${seed}`).toEqual(essence(undisturbed));
      expect(await backtest.one(buildWorkflow(id, shapes), envelope.run_id)).toMatchObject({ verdict: "same" });
      upgrades += envelope.metadata.upgrades?.length ?? 0;
    }
  }
  expect(upgrades).toBeGreaterThanOrEqual(cases.length / 2);
});
