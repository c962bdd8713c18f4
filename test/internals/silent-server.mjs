// Calls a server that is silent for longer than the global dispatcher allows, in each way that a model can be named and
// through the HTTP driver, and prints how each call ended. It is a program, so that any release of Node can run it.
import { once } from "node:events";
import { createServer } from "node:http";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { defineTool, runWorkflow } from "perdure";
import { httpDriver } from "perdure/drivers";
import { z } from "zod";

const REPLY = `data: ${JSON.stringify({ choices: [{ delta: { content: "Done." }, finish_reason: "stop" }] })}\n\n`;

// Node loads its own copy of undici on first use, and exports neither its dispatcher nor the class of that.
await fetch("data:,");
const key = [2, 1].map((version) => Symbol.for(`undici.globalDispatcher.${version}`)).find((key) => globalThis[key]);
const Agent = globalThis[key].constructor;

const tool = defineTool({ id: "get", description: "Gets.", inputSchema: z.any(), outputSchema: z.any() });

function stepFor(adapter, baseUrl) {
  if (adapter !== undefined) return { kind: "agent", id: "ask", adapter, prompt: "Go.", retry: { maxAttempts: 1 } };
  const output = ({ body }) => ({ text: /Done\./.exec(body)[0] });
  const candidates = [httpDriver({ id: "web", baseUrl, calls: [{ tool, method: "GET", path: "/", output }] })];
  return { kind: "tool", id: "get", tool, candidates, input: () => ({}) };
}

async function outlast(late, adapter) {
  const server = createServer((_, response) => late === "body" && response.flushHeaders()).listen(0, "127.0.0.1");
  await once(server, "listening");
  const baseURL = `http://127.0.0.1:${server.address().port}`;
  process.env.OPENAI_COMPATIBLE_BASE_URL = baseURL;
  let connections = 0;
  globalThis[key] = new Agent({ [`${late}Timeout`]: 1 }).on("connect", () => connections++);

  const steps = [stepFor(adapter, baseURL)];
  const config = { adapters: { configured: createOpenAICompatible({ name: "mine", baseURL })("m") } };
  const run = runWorkflow({ workflow: { id: "silent", steps }, config }).catch(({ message }) => ({ message }));
  const [, response] = await once(server, "request");
  const viaGlobalDispatcher = connections === 1;
  // A plain call that began later times out, so the step's would have too.
  const plain = await fetch(baseURL)
    .then((reply) => reply.text())
    .catch(({ cause }) => cause.code);
  response.end(REPLY);
  const { output, message } = await run;
  server.close().closeAllConnections();
  return { late, adapter, viaGlobalDispatcher, plain, text: output?.text ?? message };
}

const ends = [];
for (const late of ["headers", "body"]) {
  for (const adapter of ["openai-compatible/m", "configured", undefined]) ends.push(await outlast(late, adapter));
}
console.log(JSON.stringify(ends));
