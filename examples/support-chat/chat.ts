// The chat's front end, for a terminal. A web server would do the same, and relay the events to a browser.
import { createInterface } from "node:readline";
import { stripVTControlCharacters } from "node:util";
import { createClient } from "perdure/client";
import type { supportChat } from "./workflow.js";

const [customer = "ada", chat = "1"] = process.argv.slice(2);
const client = createClient();
const terminal = createInterface({ input: process.stdin, output: process.stdout });
const show = (text: string) => process.stdout.write(stripVTControlCharacters(text));

// Ctrl-C is the stop button. The thread keeps what had been said and done, for the next message.
let answering: string | undefined;
terminal.on("SIGINT", () => (answering === undefined ? terminal.close() : client.cancel(answering)));

show("> ");
for await (const text of terminal) {
  if (text.trim() !== "") await answer(text);
  show("> ");
}
await client.close();

async function answer(text: string): Promise<void> {
  const input = { customer, chat, text };
  const { runId } = await client.start<typeof supportChat>("support-chat", input, { maxTotalCostUsd: 0.25 });
  answering = runId;
  for await (const event of client.stream(runId, { include: ["tools"] })) {
    if (event.type === "text") show(event.text);
    if (event.type === "text_reset") show("\n[starting again]\n");
    if (event.type === "tool_call") show(`[${event.tool} ${JSON.stringify(event.input)}]\n`);
    if (event.type === "gate_opened") show(`[waiting for: perdure approve ${runId} --role finance]\n`);
    if (event.type === "run_ended") {
      const { status, error } = event.envelope;
      show(status === "succeeded" ? "\n" : `\n[${error.message ?? status}]\n`);
    }
  }
  answering = undefined;
}
