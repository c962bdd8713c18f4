import type { StoredFile } from "../../../contracts/agents/adapters.js";
import type { Feature, ToolMessage } from "../../../contracts/agents/model-call.js";
import { unrevive } from "../../../contracts/json-schema/revive.js";
import { decodeValue } from "../../../contracts/values.js";
import { isText, PDF } from "../files.js";
import type { ModelName, PromptMessage } from "./model.js";

type UserPart = Extract<PromptMessage, { role: "user" }>["content"][number];
type ToolPart = Extract<PromptMessage, { role: "tool" }>["content"][number];
type Output = Extract<ToolPart, { type: "tool-result" }>["output"];

/** Which of a tool's files a model can be sent, and how. */
export interface FileSupport {
  mediaTypes: readonly string[];
  /** The most characters of base64 in one image. */
  largestImage?: number;
  /** A tool's result can hold them. In a chat protocol it holds only text, so they follow in a user's message. */
  inResult?: boolean;
}

const PICTURES = ["image/png", "image/jpeg", "image/webp"];
const USUAL = [...PICTURES, "image/gif", PDF];

export function fileSupportOf({ provider, modelId }: ModelName, without: readonly Feature[]): FileSupport {
  if (without.includes("tool_files")) return { mediaTypes: [] };
  if (/anthropic/.test(provider)) return { mediaTypes: USUAL, largestImage: 5 * 1024 * 1024, inResult: true };
  if (/^(openai|azure)\.responses/.test(provider)) return { mediaTypes: USUAL, inResult: true };
  // Gemini's function responses have held files since its third version.
  if (/^google/.test(provider)) return { mediaTypes: [...PICTURES, PDF], inResult: /gemini-[3-9]/.test(modelId) };
  return { mediaTypes: USUAL };
}

const jsonReplacer = (key: string, value: unknown): unknown =>
  value instanceof Uint8Array ? Buffer.from(value).toString("base64") : unrevive(key, value);

function outputText({ output, shown = output }: ToolMessage): string {
  const value = decodeValue(shown);
  return typeof value === "string" ? value : (JSON.stringify(value, jsonReplacer) ?? "null");
}

/** A file of a transcript that has been loaded. */
type File = StoredFile & { data: string };

/** Returns why the model cannot be sent a file, if it cannot. */
function obstacleTo(
  { mediaType, data }: File,
  { mediaTypes, largestImage = Infinity }: FileSupport,
): string | undefined {
  if (!mediaTypes.includes(mediaType)) return "you cannot be sent a file of this type";
  return mediaType !== PDF && data.length > largestImage ? "it is too large" : undefined;
}

/** What the result's text says of a file. A text file is given whole, since every model can read it. */
function mention(file: File, support: FileSupport): string {
  const label = ["File", file.name, `(${file.mediaType})`].filter(Boolean).join(" ");
  if (isText(file.mediaType)) return `[${label}]\n${Buffer.from(file.data, "base64").toString()}`;
  const obstacle = obstacleTo(file, support);
  return obstacle === undefined ? `[${label} is attached]` : `[${label} is left out: ${obstacle}]`;
}

/** Returns the text that any model reads of a result: its output, and its text files. */
export function resultText(said: ToolMessage): string {
  const texts = ((said.files ?? []) as File[]).filter(({ mediaType }) => isText(mediaType));
  return [outputText(said), ...texts.map((file) => mention(file, { mediaTypes: [] }))].filter(Boolean).join("\n\n");
}

/** OpenAI tells a document's type by its name. */
const FILENAME = "document.pdf";

/** Returns a tool's result as the model reads it. `after` goes in a user's message that follows the round's results. */
export function toolResultOf(said: ToolMessage, support: FileSupport): { output: Output; after: UserPart[] } {
  const files = (said.files ?? []) as File[];
  const text = [outputText(said), ...files.map((file) => mention(file, support))].filter(Boolean).join("\n\n");
  const output = { type: said.failed ? "error-text" : "text", value: text } as const;
  const sent = files
    .filter((file) => obstacleTo(file, support) === undefined)
    .map(({ mediaType, data }) => ({ mediaType, data, ...(mediaType === PDF && { filename: FILENAME }) }));
  if (sent.length === 0) return { output, after: [] };
  if (support.inResult) {
    const parts = sent.map((file) => ({ type: file.mediaType === PDF ? "file-data" : "image-data", ...file }) as const);
    return { output: { type: "content", value: [{ type: "text", text }, ...parts] }, after: [] };
  }
  const heading = { type: "text", text: `The tool "${said.name}" attached this to its result:` } as const;
  return { output, after: [heading, ...sent.map((file) => ({ type: "file", ...file }) as const)] };
}
