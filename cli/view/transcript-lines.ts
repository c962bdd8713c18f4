import type { ToolResultPart } from "ai";
import type {
  Authorship,
  Transcript,
  TranscriptMessage,
  TranscriptSummary,
} from "../../client/transcripts/transcript.js";
import { oneLine } from "../print.js";
import { style, unstyled } from "../style.js";
import { count, dollars, facts, plural, preview } from "./format.js";

type Part = Exclude<TranscriptMessage["content"], string>[number];

const sources = { retry: "reused from an earlier run", cache: "from the cache" };

/** Every line of a user's, a model's or a tool's text has a margin, so that none can pass for a line of ours. */
const quoted = (text: string, margin = "│"): string[] =>
  unstyled(text)
    .split(/\r?\n/)
    .map((line) => `  ${style.dim(margin)} ${line}`.trimEnd());

const label = (text: string): string => `  ${style.cyan(oneLine(unstyled(text)))}`;

const heading = (who: string, ...rest: (string | false | undefined)[]): string[] => [
  "",
  `${style.bold(who)}  ${style.dim(oneLine(unstyled(facts(...rest))))}`.trimEnd(),
];

function authorship({ adapter, usage, cost_usd: cost }: Authorship): string {
  const cached = usage?.cache_read_tokens ? ` (${count(usage.cache_read_tokens)} cached)` : "";
  const tokens = usage && `${count(usage.input_tokens)} tokens in${cached}, ${count(usage.output_tokens)} out`;
  return facts(adapter, tokens, cost !== undefined && dollars(cost));
}

const whole = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

const fileLine = ({ mediaType, filename }: { mediaType?: string; filename?: string }): string =>
  label(facts("file", filename, mediaType));

function resultLines(output: ToolResultPart["output"], shown: typeof whole): string[] {
  if (output.type !== "content") return "value" in output ? quoted(shown(output.value)) : [];
  return output.value.flatMap((part) =>
    part.type === "text" ? quoted(shown(part.text)) : "mediaType" in part ? [fileLine(part)] : [],
  );
}

function partLines(part: Part, shown: typeof whole): string[] {
  if (part.type === "text") return quoted(part.text);
  if (part.type === "reasoning") return quoted(part.text, "┊");
  if (part.type === "tool-call") return [label(`calls ${part.toolName}`), ...quoted(shown(part.input))];
  if (part.type === "tool-result") return resultLines(part.output, shown);
  return part.type === "file" ? [fileLine(part)] : [];
}

function messageLines(message: TranscriptMessage, shown: typeof whole): string[] {
  const { role, content, unfinished, raw_output: raw } = message;
  const parts: Part[] = typeof content === "string" ? [{ type: "text", text: content }] : content;
  const result = parts.find((part) => part.type === "tool-result");
  const about = result && facts(result.toolName, result.output.type.startsWith("error") && "failed");
  return [
    ...heading(role, about, raw !== undefined && "by toModelOutput", authorship(message), unfinished && "unfinished"),
    ...parts.flatMap((part) => partLines(part, shown)),
  ];
}

function summaryLines(summary: TranscriptSummary): string[] {
  const replaced = `later sent in place of the ${plural(summary.replaces, "message")} above`;
  return [...heading("summary", replaced, authorship(summary)), ...quoted(summary.text)];
}

/** Returns a step's transcript for a person. Unless `full`, a long input or result of a tool is shortened. */
export function transcriptLines(step: string, transcript: Transcript, full = false): string[] {
  const { system, messages, summaries = [], source, external } = transcript;
  const about = facts(
    plural(messages.length, "message"),
    source && sources[source],
    external && "only prompts and final replies, since the agent keeps its own conversation",
  );
  return [
    `${style.green("▸")} ${style.bold(oneLine(step))}  ${style.dim(about)}`,
    ...(system === undefined ? [] : [...heading("system"), ...quoted(system)]),
    ...summaries.filter(({ replaces }) => replaces === 0).flatMap(summaryLines),
    ...messages.flatMap((message, index) => [
      ...messageLines(message, full ? whole : preview),
      ...summaries.filter(({ replaces }) => replaces === index + 1).flatMap(summaryLines),
    ]),
  ];
}
