import type { ModelMessage } from "ai";
import type { AgentSettings } from "../../contracts/agents/settings.js";
import type { GraphOutcome, SubmittedGraph, TaskGraph } from "../../contracts/graphs/graph.js";
import type { ResultOutput } from "../../contracts/results/result-ir.js";
import type { Schema, SchemaInput, SchemaOutput } from "../../contracts/schema.js";
import type { StepApproval } from "../approval.js";
import type { AgentDetails, AgentFile, AgentStep } from "../kinds/agent.js";
import type { ApprovalOutput, ApprovalStep, Vote } from "../kinds/approval.js";
import type { TolerantFanOutResult } from "../kinds/fan-out.js";
import type { GraphSettings } from "../kinds/graph.js";
import type { LoopStep } from "../kinds/loop.js";
import type { MapStep } from "../kinds/map.js";
import type { PipelineStep } from "../kinds/pipeline.js";
import type { SuspendStep } from "../kinds/suspend.js";
import type { ToolStep } from "../kinds/tool.js";
import type { StepBase } from "../step.js";
import type { Tool } from "../tool.js";
import type { ToolEntries } from "./tool-entries.js";

// In this file `B` is the type of a selector's argument.

/** A plain step's fields, less those that the builder fills in or types more exactly. */
export type Fields<S, Retyped extends keyof S = never> = Omit<S, "kind" | keyof StepBase | Retyped>;

/** A tool that has no `execute` needs drivers. */
export type Candidates<T extends Tool> = T extends { execute: unknown } ? unknown : { candidates: object };

export interface ToolOptions<B, T extends Tool> extends Fields<ToolStep, "tool" | "input" | "context" | "approval"> {
  tool: T;
  approval?: StepApproval<SchemaOutput<T["inputSchema"]>, B>;
  input: (b: B) => SchemaInput<T["inputSchema"]>;
  context?: (b: B) => unknown;
}

type Text<B> = string | ((b: B) => string);

interface AgentFields<B, S extends Schema>
  extends Fields<
    AgentStep,
    | "adapter"
    | "sessionRef"
    | "thread"
    | "tools"
    | "details"
    | "messages"
    | "prompt"
    | "system"
    | "cwd"
    | "files"
    | "context"
    | "settings"
    | "outputSchema"
    | "result"
  > {
  /** May be left out when the conversation, from `thread`, `sessionRef` or `messages`, awaits a reply. */
  prompt?: string | ((b: B) => string | undefined);
  /** The name of a conversation that is kept in storage, and so outlives the run. One step at a time has it. */
  thread?: Text<B>;
  /** Earlier messages, for an application that keeps its own. They seed a `thread` only when that is empty. */
  messages?: (b: B) => readonly ModelMessage[];
  system?: Text<B>;
  cwd?: Text<B>;
  files?: (b: B) => readonly AgentFile[];
  /** Goes to the agent's tools, and never to the model. */
  context?: (b: B) => unknown;
  settings?: AgentSettings | ((b: B) => AgentSettings | undefined);
  outputSchema?: S;
}

/** `Known` is the ids that `sessionRef` may name. */
export type AgentOptions<B, S extends Schema, Known> = AgentFields<B, S> & {
  adapter?: Text<B>;
  /** The id of an earlier agent step, whose conversation this one continues. */
  sessionRef?: Known;
} & (
    | { sessionRef: unknown }
    | ({ adapter: unknown } & ({ prompt: Text<B> } | { thread: unknown } | { messages: unknown }))
  );

export interface AgentTools<B, Callees extends readonly unknown[], Detailed> {
  /** The tools, workflows and MCP servers that the model may call. */
  tools?: ToolEntries<Callees> | ((b: B) => ToolEntries<Callees>);
  /** Adds `toolCalls`, `usage`, `cost_usd` and `stop_reason` to the step's output. */
  details?: Detailed;
}

type ReplyOutput<S extends Schema> = [S] extends [never]
  ? { sessionId: string; text: string }
  : { sessionId: string; output: SchemaOutput<S> };

type WithDetails<Output, Detailed> = Detailed extends true ? Output & AgentDetails : Output;

export type AgentOutput<S extends Schema, Checked, Detailed> = WithDetails<
  [Checked] extends [never] ? ReplyOutput<S> : ResultOutput,
  Detailed
>;

export type OnError = "throw" | "collect";

interface FanOutOptions<B, Item, Mode extends OnError> {
  /** Write it above `body` or `stages`, which learn the type of `item` from it. */
  over: (b: B) => readonly Item[];
  /** `"collect"` runs every item and binds a {@link TolerantFanOutResult}. Default: the first failure ends the step. */
  onError?: Mode;
}

export interface MapOptions<B, Item, Mode extends OnError, Body>
  extends FanOutOptions<B, Item, Mode>,
    Fields<MapStep, "over" | "onError" | "body"> {
  body: Body;
}

export interface PipelineOptions<B, Item, Mode extends OnError, Stages>
  extends FanOutOptions<B, Item, Mode>,
    Fields<PipelineStep, "over" | "onError" | "stages"> {
  stages: Stages;
}

export type FanOutOutput<Mode, Value, Item> = Mode extends "collect" ? TolerantFanOutResult<Value, Item> : Value[];

export interface LoopOptions<B> extends Fields<LoopStep, "while" | "body"> {
  /** Checked before each iteration, the first included. */
  while: (b: B, iteration: number) => unknown;
}

type Names<B> = readonly string[] | ((b: B) => readonly string[]);

/** The terms of a gate, each of which may be a selector. */
interface GateTerms<B> {
  /** A decision counts only if its `who`, or its `role`, is listed. */
  approvers?: Names<B>;
  /** These people may not decide, even if they are approvers. A decision must then have a `who`. */
  exclude?: Names<B>;
  timeoutMs?: number | ((b: B) => number);
}

export interface ApprovalOptions<B, S extends Schema, Shown, Quorum extends number>
  extends GateTerms<B>,
    Pick<ApprovalStep, "continueOnReject"> {
  prompt: Text<B>;
  /** How many different people must approve. One rejection rejects, and an edit of `value` starts the count again. */
  quorum?: Quorum;
  artifacts?: (b: B) => unknown;
  valueSchema?: S;
  /** Shown to the approver, who may send back an edit. */
  value?: (b: B) => Shown;
}

/** An approval's output. `Shown` is `never` when the step has no `value`, and `Quorum` when it has no `quorum`. */
export type Decided<S extends Schema, Shown, Quorum> = [Quorum] extends [never]
  ? WithValue<S, Shown>
  : WithValue<S, Shown> & { decisions: Vote[] };

type WithValue<S extends Schema, Shown> = [Shown] extends [never]
  ? ApprovalOutput<SchemaOutput<S>>
  : Omit<ApprovalOutput, "value"> & { value: unknown extends SchemaOutput<S> ? Shown : Edited<SchemaOutput<S>, Shown> };

/** An edit is bound as its schema parsed it, and a value that nobody edited as it was shown. */
type Edited<Parsed, Shown> = Shown extends Parsed ? Parsed : Parsed | Shown;

export interface SuspendOptions<B, Event extends string, S extends Schema, Output>
  extends Fields<SuspendStep, "on" | "key" | "timeoutMs" | "payloadSchema" | "output">,
    Pick<GateTerms<B>, "timeoutMs"> {
  on: readonly Event[];
  key?: (b: B) => string | number;
  payloadSchema?: S;
  output?: (received: { event: Event; payload: SchemaOutput<S> }) => Output;
}

export type SleepOptions<B> =
  | { durationMs: number | ((b: B) => number); until?: never }
  | { until: Date | string | ((b: B) => Date | string); durationMs?: never };

/** `input` may be left out only if the parent's input will do. */
export type SubworkflowInput<B, Input> = B extends { input: Input }
  ? { input?: (b: B) => Input }
  : { input: (b: B) => Input };

export interface GraphOptions<B, G extends TaskGraph> extends GraphSettings {
  graph: (b: B) => G;
}

type OutputUnder<Continuation> = Continuation extends "none" | "reinvoke" ? SubmittedGraph : GraphOutcome;

export type GraphOutput<G extends TaskGraph> = "continuation" extends keyof G
  ? OutputUnder<G["continuation"]>
  : GraphOutcome;

export interface EndError<B> {
  error: { code: string; message: Text<B> };
  output?: never;
}
