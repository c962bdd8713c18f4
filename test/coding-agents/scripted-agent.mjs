// A small agent on the real ACP SDK, with no model. A prompt holds `PLAY [[…], […]]`: the actions for the session's
// first prompt since then, for its second, and so on. It keeps its sessions, and a log of events, in its folder.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { appendFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { Readable, Writable } from "node:stream";
import { agent, ndJsonStream, PROTOCOL_VERSION, RequestError } from "@agentclientprotocol/sdk";

const has = (flag) => process.argv.includes(flag);
const log = (type, fields) =>
  appendFileSync("events.jsonl", `${JSON.stringify({ type, pid: process.pid, ...fields })}\n`);
const fileOf = (sessionId) => `${sessionId}.session`;
const readSession = (sessionId) => JSON.parse(readFileSync(fileOf(sessionId), "utf8"));
const never = new Promise(() => {});
const expand = (text) => text.replace(/\$(\w+)/g, (_, name) => process.env[name] ?? "unset");

let cancel;
const cancelled = new Promise((resolve) => {
  cancel = resolve;
});
let spentHere = 0;

async function play({ sessionId, prompt }, client) {
  const { text } = prompt[0];
  const session = readSession(sessionId);
  const save = () => writeFileSync(fileOf(sessionId), JSON.stringify(session));
  const script = /^PLAY (.*)$/m.exec(text)?.[1] ?? session.script;
  session.take = script === session.script ? session.take + 1 : 0;
  session.script = script;
  save();
  log("prompt", { sessionId, text, blocks: prompt.slice(1) });

  const update = (update) => client.notify("session/update", { sessionId, update });
  const ask = async ({ ask: command, kinds = ["allow_always", "allow_once", "reject_always", "reject_once"] }) => {
    const toolCallId = randomUUID();
    const rawInput = { command: expand(command) };
    await update({ sessionUpdate: "tool_call", toolCallId, title: "Run a command", kind: "execute", rawInput });
    const options = kinds.map((kind) => ({ kind, name: kind, optionId: `the ${kind}` }));
    const { outcome } = await client.request("session/request_permission", {
      sessionId,
      toolCall: { toolCallId },
      options,
    });
    log("answer", { command, choice: outcome.optionId?.slice(4) ?? outcome.outcome });
  };

  const response = { stopReason: "end_turn" };
  for (const action of JSON.parse(script)[session.take]) {
    if (action.say) {
      const content = { type: "text", text: expand(action.say).repeat(action.times ?? 1) };
      await update({ sessionUpdate: "agent_message_chunk", content });
    }
    if (action.ask) await ask(action);
    if (action.together) await Promise.all(action.together.map(ask));
    if (action.spend) {
      spentHere += action.spend;
      session.spent += action.spend;
      save();
      const cost = { amount: has("--cost-restarts") ? spentHere : session.spent, currency: "USD" };
      await update({ sessionUpdate: "usage_update", used: 1, size: 2, cost });
    }
    // As real agents do, it gives the command a process group of its own.
    if (action.background) log("child", { child: spawn("sleep", ["600"], { detached: true, stdio: "ignore" }).pid });
    if (action.stderr) console.error(expand(action.stderr));
    if (action.exit) process.exit(action.exit);
    if (action.error)
      throw new RequestError(action.code ?? -32603, "Internal error", { details: expand(action.error) });
    if (action.wait) {
      log("waiting");
      if (action.wait === "for ever") setInterval(() => {}, 1000);
      await (action.wait === "for ever" ? never : cancelled);
      return { stopReason: "cancelled" };
    }
    Object.assign(response, action.respond);
  }
  return response;
}

log("start", { watchdog: process.ppid });
agent({ name: "scripted" })
  .onRequest("initialize", () => ({
    protocolVersion: PROTOCOL_VERSION,
    agentCapabilities: { loadSession: !has("--no-load"), promptCapabilities: { image: true } },
  }))
  .onRequest("session/new", () => {
    const sessionId = randomUUID();
    writeFileSync(fileOf(sessionId), JSON.stringify({ spent: 0 }));
    log("new", { sessionId });
    return { sessionId };
  })
  .onRequest("session/load", async ({ params: { sessionId }, client }) => {
    if (!existsSync(fileOf(sessionId))) throw RequestError.resourceNotFound(sessionId);
    log("load", { sessionId });
    const update = { sessionUpdate: "agent_message_chunk", content: { type: "text", text: "REPLAYED HISTORY" } };
    await client.notify("session/update", { sessionId, update });
    return {};
  })
  .onRequest("session/prompt", ({ params, client }) => play(params, client))
  .onNotification("session/cancel", () => {
    log("cancel");
    cancel();
  })
  .connect(ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
