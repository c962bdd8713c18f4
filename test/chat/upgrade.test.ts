// @module-tag temporal
import { join } from "node:path";
import { createClient, type RunEvent } from "perdure/client";
import { createChatHandler } from "perdure/http";
import { createWorker } from "perdure/worker";
import { expect, onTestFinished, test } from "vitest";
import { useEndpoint } from "../agents/endpoint.js";
import { until } from "../support/until.js";
import { call } from "../threads/support.js";
import { project } from "../worker/projects.js";
import { openPage } from "./page.js";

const model = await useEndpoint();

test("a reply that is upgraded while it waits is approved, and shows each call once, with its result", async () => {
  const app = project();
  const { connection, taskQueue, home } = app.options;
  const client = createClient({ ...connection, taskQueue, home });
  onTestFinished(() => client.close());
  const authenticate = () => ({ who: "ada", can: ["read", "start", "approve"] as const });
  const handler = createChatHandler({ client, workflow: "chat", authenticate });
  const source = `import { chat } from ${JSON.stringify(join(import.meta.dirname, "workflows.ts"))};`;
  async function serve(description: string, work: () => Promise<unknown>) {
    app.write({ "flow.ts": `${source} export default { ...chat, description: "${description}" };` });
    await (await createWorker(app.options)).runUntil(work);
  }

  const page = await openPage(handler);
  model.play([call("orders_find"), { text: "Sure?", ...call("close") }, call("orders_find"), "Done."]);
  let live: AsyncIterator<RunEvent>;
  let runId = "";
  await serve("Old.", async () => {
    await page.say("Close it.");
    runId = page.chat.messages[1]!.id;
    live = client.stream(runId, { include: ["tools"] })[Symbol.asyncIterator]();
    while ((await live.next()).value.type !== "gate_opened");
  });
  await serve("New.", async () => {
    // The new version takes a moment to become the current one.
    await until(async () => {
      const { upgrades, parked } = (await client.status(runId)).metadata;
      if (upgrades === undefined)
        await client.upgrade(runId).catch((error) => expect(error.data.reason).toBe("no_worker"));
      return upgrades && parked;
    });
  });

  // This worker does not serve the old code, since no run is on that.
  await serve("New.", async () => {
    const reloaded = await openPage(handler, "ada", page.id);
    await reloaded.chat.resumeStream();

    expect(reloaded.approvals()).toEqual(page.approvals());
    await page.chat.addToolApprovalResponse({ id: page.approvals()[0].id, approved: true });
    await until(() => page.chat.messages[1]!.metadata?.status);
    // A stream that has had the old history goes on with the rest.
    let rest = "";
    for await (const event of { [Symbol.asyncIterator]: () => live })
      if (event.type === "text") rest += event.text;
      else if (event.type === "tool_call" || event.type === "tool_result") rest += `${event.type} ${event.path}, `;
    expect(rest).toBe(
      "tool_result reply/close[1], tool_call reply/orders.find[2], tool_result reply/orders.find[2], Done.",
    );
  });
  const found = "orders_find(output-available)";
  expect(page.lines()[1]).toBe(`assistant: ${found} Sure? close(output-available) ${found} Done.`);
  expect(page.chat.messages[1]!.parts.findLast(({ type }) => type === "tool-close")).toHaveProperty("output.close");
}, 180_000);
