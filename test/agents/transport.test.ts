import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { Agent, getGlobalDispatcher, setGlobalDispatcher } from "undici";
import { expect, onTestFinished, test } from "vitest";
import { untimedFetch } from "../../dist/activities/agents/models/transport.js";
import { until } from "../support/until.js";

test.for([
  ["headers", "UND_ERR_HEADERS_TIMEOUT"],
  ["body", "UND_ERR_BODY_TIMEOUT"],
])("a model's call uses the global dispatcher, and outlasts its timeout for the %s", async ([late, code]) => {
  const answers: (() => void)[] = [];
  const server = createServer((_, response) => {
    if (late === "body") response.flushHeaders();
    answers.push(() => response.end("Done."));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  const before = getGlobalDispatcher();
  const users = new Agent({ [`${late}Timeout`]: 1 });
  let connections = 0;
  setGlobalDispatcher(users.on("connect", () => connections++));
  onTestFinished(async () => {
    setGlobalDispatcher(before);
    await users.destroy();
    server.close();
  });

  const modelCall = untimedFetch(url).then((response) => response.text());
  await until(() => answers.length === 1);
  expect(connections).toBe(1);
  // A plain call that began later has timed out, so the first would have too.
  await expect(fetch(url).then((response) => response.text())).rejects.toMatchObject({ cause: { code } });
  answers[0]?.();
  expect(await modelCall).toBe("Done.");
});
