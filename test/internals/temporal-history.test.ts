// @module-tag temporal
import { expect, test } from "vitest";
import { decodePayloads, eventsOf, localActivityIn } from "../../dist/internals/temporal-history.js";
import { temporalHost } from "../support/hosts.js";
import { imports, project, toolAndDriver } from "../worker/projects.js";

const app = project({
  "flow.ts": `${imports}${toolAndDriver("echo", '() => "reply"')}
    export default { id: "local", steps: [
      { kind: "tool", id: "call", tool: echo, candidates: [echoDriver], dispatch: "local", input: () => "question" },
    ] };`,
});
const { client, start } = temporalHost(app.folder);

async function finishedRun(input: unknown) {
  const { handle, result } = await start("local", input);
  await result();
  const events = [];
  for await (const event of eventsOf(client, { workflowId: handle.workflowId, runId: handle.firstExecutionRunId })) {
    events.push(event);
  }
  return { handle, events };
}

test("a payload in external storage is fetched, which the public fetchHistory does not do", async () => {
  const large = "x".repeat(600_000);
  const { handle, events } = await finishedRun(large);
  const inputOf = ([first]) => first.workflowExecutionStartedEventAttributes.input;
  expect(await decodePayloads(client, inputOf(events))).toEqual([large]);
  expect(inputOf((await handle.fetchHistory()).events).payloads[0].data.length).toBeLessThan(1_000);
});

test("a local activity's marker has its type, its input and its result", async () => {
  const { events } = await finishedRun(null);
  const [call, ...others] = events.flatMap((event) => localActivityIn(event) ?? []);
  expect(others).toEqual([]);
  expect(call.type).toBe("echo");
  expect(await decodePayloads(client, call.input)).toMatchObject([{ request: { input: "question" } }]);
  expect(await decodePayloads(client, call.result)).toMatchObject([{ output: { wire: "reply" } }]);
});
