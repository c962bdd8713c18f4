import { createInterface } from "node:readline/promises";
import type { Delivery } from "../client/answer.js";
import type { Client } from "../client/create-client.js";
import { resolveGate } from "../client/resolve-gate.js";
import { isListed, marksRole, needsWho } from "../contracts/approvers.js";
import type { Decision, PendingGate } from "../contracts/gates.js";
import { listChoices } from "../contracts/text.js";
import type { Connected } from "./connect.js";
import { deliveryLine } from "./delivery.js";
import { noteError, UsageError } from "./exit.js";
import { checkEdit } from "./input/check-edit.js";
import { parseJson } from "./input/parse-json.js";
import { readData } from "./input/read-data.js";
import { note, oneLine, printable } from "./print.js";
import { style } from "./style.js";
import { gateLines } from "./view/gate-lines.js";

type Ask = (question: string) => Promise<string>;
type Sent = { delivery: Delivery; done: string };

interface GatePrompt {
  client: Client;
  runId: string;
  gate: PendingGate;
  ask: Ask;
}

export const canAsk = (): boolean => Boolean(process.stdin.isTTY && process.stderr.isTTY);

/** Asks on the terminal until the gate takes an answer, the person leaves it for later, or `withdrawn` aborts. */
export async function askAtGate(
  { client, context }: Connected,
  runId: string,
  gate: PendingGate,
  withdrawn: AbortSignal,
): Promise<"answered" | "later" | "withdrawn"> {
  note(["", ...gateLines(await resolveGate(context, gate))].join("\n"));
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const left = new AbortController();
  terminal.on("close", () => left.abort());
  // Readline takes the terminal's Ctrl-C for itself.
  terminal.on("SIGINT", () => process.kill(process.pid, "SIGINT"));
  const signal = AbortSignal.any([withdrawn, left.signal]);
  const ask: Ask = async (question) => {
    signal.throwIfAborted();
    return (await terminal.question(printable(`  ${oneLine(question)} `, process.stderr), { signal })).trim();
  };

  try {
    for (;;) {
      try {
        const sent = await (gate.kind === "approval" ? decide : sendEvent)({ client, runId, gate, ask });
        if (sent === undefined) return "later";
        note(`  ${deliveryLine(sent.delivery, sent.done)}\n`);
        // Somebody else must answer after a repeat, so the question stays.
        if (sent.delivery.outcome !== "refused" && sent.delivery.outcome !== "duplicate") return "answered";
      } catch (error) {
        if (signal.aborted) return withdrawn.aborted ? "withdrawn" : "later";
        if (!(error instanceof UsageError)) throw error;
        noteError(error);
      }
    }
  } finally {
    terminal.close();
  }
}

/** Only a whole word or its first letter counts, and Enter alone does not: a gate is never approved by accident. */
async function choose(ask: Ask, question: string, choices: string[]): Promise<string> {
  const menu = style.dim(choices.map((choice) => `[${choice[0]}]${choice.slice(1)}`).join(" "));
  for (;;) {
    const typed = (await ask(`${style.bold(question)} ${menu}`)).toLowerCase();
    const chosen = choices.find((choice) => typed === choice || typed === choice[0]);
    if (chosen !== undefined) return chosen;
  }
}

async function askForData(ask: Ask, name: string, hint: string): Promise<unknown> {
  const typed = await ask(`${name} ${style.dim(`(${hint}):`)}`);
  if (typed === "") return undefined;
  return typed.startsWith("@") ? readData(name, typed) : parseJson(typed, name);
}

/** Asks for as much as the gate needs to know. Someone who is not listed by name may be by role. */
async function askWho(ask: Ask, gate: PendingGate): Promise<Pick<Decision, "who" | "role">> {
  const { approvers = [] } = gate;
  const listed = approvers.length === 0 ? "" : ` ${style.dim(`(${listChoices(approvers)})`)}`;
  if (!needsWho(gate) && !marksRole(approvers)) return listed ? { who: await ask(`Who are you?${listed}`) } : {};
  const who = await ask("What is your name?");
  return isListed(gate, { who }) ? { who } : { who, role: await ask(`In which role?${listed}`) };
}

async function decide({ client, runId, gate, ask }: GatePrompt): Promise<Sent | undefined> {
  const { step } = gate;
  const choice = await choose(ask, "Approve?", ["yes", "no", ...(gate.value === undefined ? [] : ["edit"]), "later"]);
  if (choice === "later") return undefined;
  const edit = choice === "edit" ? await askForData(ask, "Value", "JSON or @file; Enter to go back") : undefined;
  const value = checkEdit("Value", edit);
  if (choice === "edit" && value === undefined) return decide({ client, runId, gate, ask });
  const sender = await askWho(ask, gate);
  const approved = choice !== "no";
  const why = approved ? "" : await ask(`Why not? ${style.dim("(optional)")}`);
  const delivery = await client.approve(runId, { approved, step, ...sender, value, note: why || undefined });
  return { delivery, done: approved ? "Approved" : "Rejected" };
}

async function sendEvent({ client, runId, gate, ask }: GatePrompt): Promise<Sent | undefined> {
  const { step, key, on = [] } = gate;
  let event = "";
  while (!on.includes(event)) {
    event = await ask(`${style.bold("Wait for it, or type it:")} ${style.dim(`${on.join(", ")}; or [l]ater`)}`);
    if (!on.includes(event) && /^l(ater)?$/i.test(event)) return undefined;
  }
  const payload = await askForData(ask, "Payload", "JSON or @file; Enter for none");
  return { delivery: await client.resume(runId, { event, step, key, payload }), done: "Resumed" };
}
