import { format } from "node:util";
import type { Ref } from "../contracts/envelope.js";
import { isRecord } from "../contracts/json.js";
import { limits } from "../contracts/limits.js";
import type { LogsAndArtifacts } from "../contracts/operations.js";
import { clip, describeValue } from "../contracts/text.js";
import type { ToolCall } from "../definition/tool.js";

const LOG_LINES = 50;
const LOG_LINE_BYTES = 2_000;
const REF_BYTES = 4_000;

/** Gathers one attempt's `log` and `artifact` calls. They travel with its result, so they are bounded. */
export class CallLogger implements Pick<ToolCall, "log" | "artifact"> {
  private readonly logs: NonNullable<LogsAndArtifacts["logs"]> = [];
  private readonly artifacts: Ref[] = [];
  private omitted = 0;

  readonly log = (...parts: unknown[]): void => {
    const message = clip(format(...parts), LOG_LINE_BYTES);
    if (this.logs.push({ level: "info", message, at: new Date().toISOString() }) <= LOG_LINES) return;
    this.logs.splice(LOG_LINES / 2, 1);
    this.omitted++;
  };

  readonly artifact = (ref: Ref): void => {
    if (!isRecord(ref)) throw new TypeError(`artifact() takes an object such as { path }, not ${describeValue(ref)}`);
    const json = JSON.stringify(ref);
    if (json.length > REF_BYTES) throw new RangeError(`artifact() takes a reference of at most ${REF_BYTES} bytes`);
    if (this.artifacts.length < limits.refs) this.artifacts.push(JSON.parse(json));
    else this.omitted++;
  };

  collected(): LogsAndArtifacts {
    const collected: LogsAndArtifacts = {};
    if (this.logs.length > 0) collected.logs = [...this.logs];
    if (this.artifacts.length > 0) collected.artifacts = [...this.artifacts];
    if (this.omitted > 0) {
      const message = `${this.omitted} of this call's log lines and artifacts were left out`;
      collected.logs = [...this.logs, { level: "warn", message, at: new Date().toISOString() }];
    }
    return collected;
  }
}
