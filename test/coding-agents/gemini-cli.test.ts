// @module-tag temporal
// @module-tag gemini-cli
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { scriptedModel } from "perdure/testing";
import { expect, onTestFinished, test } from "vitest";
import { outputOf, temporalServer } from "../support/hosts.js";
import { until } from "../support/until.js";
import { startWorkerProcess } from "../support/worker-process.js";
import { confinedGemini } from "./gemini-cli.js";
import { followed } from "./workflows.js";
import { here, isRunning, KEY, scratchFolder } from "./workspace.js";

const server = temporalServer();

test("the real Gemini CLI asks at gates, and goes on in its session after its worker is killed", async () => {
  const [cwd, home] = [scratchFolder(), scratchFolder()];
  const read = (name: string) => (existsSync(join(cwd, name)) ? readFileSync(join(cwd, name), "utf8") : undefined);
  const shell = (command: string) => ({ toolCalls: [{ name: "run_shell_command", input: { command } }] });
  const [build, deploy] = ["sh -c 'echo $PPID > agent.pid; echo built >> log'", "sh -c 'echo deployed >> log'"];
  const model = await scriptedModel(({ prompt, messages }) => {
    if (prompt.includes("Go on.")) return "Nothing is left.";
    if (read("log") === undefined) return shell(build);
    return read("log")?.includes("deployed") && messages.at(-1)?.role === "tool" ? "Shipped." : shell(deploy);
  });
  onTestFinished(() => model.close());
  const config = { adapters: { "gemini-cli": confinedGemini({ home, url: model.url, key: KEY }) } };
  async function startWorker() {
    const worker = await startWorkerProcess(server, here("workflows.ts"), { options: { config } });
    onTestFinished(() => worker.kill());
    return worker;
  }

  const first = await startWorker();
  const run = await server.start(followed, { adapter: "gemini-cli", cwd, prompt: "Build it and deploy it." });
  const reach = async (step: string) => {
    const { metadata, error } = await run.until(
      ({ metadata, error }) => error?.code || metadata.pending?.[0]?.step === step,
    );
    return metadata.pending?.[0]?.prompt ?? error.message;
  };
  expect(await reach("work/permission[0]")).toContain(build);
  expect(read("log")).toBeUndefined();
  await run.approve({ approved: true });
  expect(await reach("work/permission[1]")).toContain(deploy);
  expect(read("log")).toBe("built\n");

  const agent = Number(read("agent.pid"));
  expect(isRunning(agent)).toBe(true);
  await first.kill("SIGKILL");
  await until(() => !isRunning(agent));
  const before = model.requests.length;
  await run.approve({ approved: true });
  const second = await startWorker();

  const envelope = await run.result();
  const { work, more } = outputOf(envelope);
  expect([work.text, more, read("log")]).toEqual([
    "Shipped.",
    { sessionId: work.sessionId, text: "Nothing is left." },
    "built\ndeployed\n",
  ]);
  // Only the session that Gemini saved could have told the model of the first worker's call.
  expect(JSON.stringify(model.requests[before]?.body)).toContain("echo built >> log");
  expect(envelope.metadata.usage?.output_tokens).toBeGreaterThan(0);
  expect(JSON.stringify([envelope, first.output(), second.output()])).not.toContain(KEY);
}, 240_000);
