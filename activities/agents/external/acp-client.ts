import { EventEmitter, on } from "node:events";
import { Readable, Writable } from "node:stream";
import { setTimeout } from "node:timers/promises";
import {
  type AgentCapabilities,
  type ClientConnection,
  type ContentBlock,
  client,
  ndJsonStream,
  type RequestPermissionRequest,
  type RequestPermissionResponse,
  type SessionNotification,
} from "@agentclientprotocol/sdk";
import { amount } from "../../../contracts/rules.js";
import type { Redactor } from "../../redactor.js";
import type { AgentProcess } from "./agent-process.js";
import { Permission } from "./permission.js";
import { ReplyBuffer } from "./reply.js";

/** How long an agent has to end a turn that was cancelled. */
const CANCEL_MS = 1_500;

export type AgentEvent = { permission: Permission } | { response: unknown } | { error: unknown };

/** The ACP connection to one agent process, which is sent one prompt. It outlives an attempt that ends at a gate. */
export class AcpClient {
  readonly reply = new ReplyBuffer();
  readonly connection: ClientConnection;
  capabilities: AgentCapabilities = {};
  /** The latest running total that the agent has reported, in dollars. */
  totalUsd?: number;
  /** Is called at each update which shows that the agent is working on the prompt. */
  onUpdate?: () => void;
  /** Is called with the agent's text, unmasked, and with a blank line where a tool call interrupts that. */
  onText?: (piece: string) => void;
  private speaking = false;
  private sessionId?: string;
  private ended?: Promise<unknown>;
  private readonly asked = new Set<Permission>();
  private readonly emitter = new EventEmitter();
  private readonly events = on(this.emitter, "event");

  constructor(
    readonly process: AgentProcess,
    readonly redactor: Redactor,
  ) {
    const { stdin, stdout } = process.child;
    this.connection = client({ name: "perdure" })
      .onRequest("session/request_permission", ({ params }) => this.ask(params))
      .onNotification("session/update", ({ params }) => this.onNotification(params))
      .connect(ndJsonStream(Writable.toWeb(stdin), Readable.toWeb(stdout) as ReadableStream<Uint8Array>));
    // The connection closes with the agent's stdout, unless a daemon that the agent started still has that pipe open.
    void process.exited.then(() => setTimeout(500, undefined, { ref: false })).then(() => this.connection.close());
  }

  get isAlive(): boolean {
    return !this.connection.signal.aborted && this.process.child.exitCode === null;
  }

  prompt(sessionId: string, prompt: ContentBlock[]): void {
    this.sessionId = sessionId;
    this.ended = this.connection.agent.request("session/prompt", { sessionId, prompt }).then(
      (response) => this.push({ response }),
      (error) => this.push({ error }),
    );
  }

  /** Waits for the next permission request, or for the turn's end. Requests that come together are queued. */
  async next(): Promise<AgentEvent> {
    const [event]: [AgentEvent] = (await this.events.next()).value;
    return event;
  }

  /** Cancels the turn if it is still going, so that the agent reports its cost, and then ends the process. */
  async close(): Promise<void> {
    const { sessionId, connection, ended } = this;
    if (sessionId !== undefined && this.isAlive) {
      connection.agent.notify("session/cancel", { sessionId }).catch(() => {});
      for (const permission of this.asked) permission.cancel();
      await Promise.race([ended, setTimeout(CANCEL_MS, undefined, { ref: false })]);
    }
    await this.process.stop("gently");
  }

  private push(event: AgentEvent): void {
    if (!("permission" in event)) this.sessionId = undefined;
    this.emitter.emit("event", event);
  }

  private ask({ toolCall, options }: RequestPermissionRequest): Promise<RequestPermissionResponse> {
    const permission = new Permission(this.reply.wholeCall(toolCall), options, this.redactor);
    if (this.sessionId === undefined) permission.cancel();
    else this.push({ permission });
    this.asked.add(permission);
    return permission.response.finally(() => this.asked.delete(permission));
  }

  private onNotification({ sessionId, update }: SessionNotification): void {
    const cost = update.sessionUpdate === "usage_update" ? update.cost : undefined;
    const isOurs = sessionId === this.sessionId;
    if (cost?.currency === "USD" && amount.holds(cost.amount) && (isOurs || this.sessionId === undefined)) {
      this.totalUsd = cost.amount;
    }
    // Before the prompt, updates are the history that a loaded session replays.
    if (!isOurs) return;
    this.reply.take(update);
    if (update.sessionUpdate === "agent_message_chunk" && update.content.type === "text") {
      this.speaking = true;
      this.onText?.(update.content.text);
    } else if (update.sessionUpdate === "tool_call" && this.speaking) {
      this.speaking = false;
      this.onText?.("\n\n");
    }
    if (/^(agent_|tool_call|usage_)/.test(update.sessionUpdate)) this.onUpdate?.();
  }
}
