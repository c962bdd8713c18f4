import { type Document, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, visit, type YAMLError } from "yaml";
import { messageOf } from "../contracts/errors.js";
import type { Json } from "../contracts/json.js";
import type { FieldPath } from "../contracts/references.js";
import type { FilePosition, ProblemReport } from "./problems.js";

const MAX_DEPTH = 64;
const MAX_ALIASES = 1_000;
const MAX_VALUES = 100_000;
const TOO_DEEP = `values may nest at most ${MAX_DEPTH} deep`;

/** Parses the YAML between a manifest's two `---` lines, and sets `report.locate` to find each field in it. */
export function parseFrontMatter(text: string, report: ProblemReport): Json | undefined {
  const lines = text.split("\n");
  const open = lines.findIndex((line) => line.trim() !== "");
  const first = { line: Math.max(open, 0) + 1, column: 1 };
  if (lines[open]?.trim() !== "---") {
    return report.error([], 'a manifest starts with a line of "---", followed by its YAML front matter', first);
  }
  const close = lines.findIndex((line, index) => index > open && ["---", "..."].includes(line.trimEnd()));
  if (close === -1) return report.error([], 'the front matter that starts here has no closing line of "---"', first);

  // Blank lines stand in for what is above the YAML, so that the parser's lines are the file's.
  const yaml = `${"\n".repeat(open + 1)}${lines.slice(open + 1, close).join("\n")}\n`;
  const lineCounter = new LineCounter();
  const document = parseDocument(yaml, { lineCounter, merge: true, prettyErrors: false, resolveKnownTags: false });
  const positionOf = (offset: number): FilePosition => {
    const { line, col } = lineCounter.linePos(offset);
    return { line, column: col };
  };
  const refuse = (offset: number, message: string): undefined => report.error([], message, positionOf(offset));
  report.locate = (at) => positionOf(offsetOf(document, at) ?? open + 1);

  const tooDeep = document.errors.find(({ code }) => code === "RESOURCE_EXHAUSTION");
  if (tooDeep !== undefined) return refuse(tooDeep.pos[0], TOO_DEEP);
  for (const error of [...document.errors, ...document.warnings]) {
    refuse(error.pos[0], explain(error, lines[positionOf(error.pos[0]).line - 1] ?? ""));
  }
  if (report.problems.length === 0) checkNodes(document, refuse);
  if (report.problems.length > 0) return undefined;

  try {
    const value: Json = document.toJS({ maxAliasCount: MAX_VALUES });
    const excess = exceededLimit(value, 0, { values: 0 });
    return excess === undefined ? value : report.error([], `with its aliases expanded, ${excess}`);
  } catch (error) {
    return report.error([], `its aliases cannot be expanded: ${messageOf(error)}`);
  }
}

function explain({ code, message }: YAMLError, line: string): string {
  if (/^ *\t/.test(line)) return "YAML cannot be indented with tabs. Use spaces";
  if (/^ *\u00a0|:\u00a0/.test(line)) return "this line has a no-break space where YAML needs a plain one";
  if (code === "TAG_RESOLVE_FAILED") return 'YAML takes a leading "!" for a tag. Put the value in quotes';
  if (code === "DUPLICATE_KEY") return "this key is given twice";
  if (code === "BLOCK_AS_IMPLICIT_KEY") return `${message}. Check the indentation, and quote a value that holds ": "`;
  return message;
}

/** Refuses YAML that has no JSON equivalent, and values that parsing would silently change. */
function checkNodes(document: Document, refuse: (offset: number, message: string) => void): void {
  let aliases = 0;
  const anchors = new Set<string>();
  visit(document, {
    Node(key, node, ancestors) {
      const offset = node.range?.[0] ?? 0;
      if (ancestors.filter(isNode).length > MAX_DEPTH) {
        refuse(offset, TOO_DEEP);
        return visit.BREAK;
      }
      if (node.anchor) anchors.add(node.anchor);
      if (node.tag === "!") refuse(offset, 'YAML takes a leading "!" for a tag. Put the value in quotes');
      if (key === "key" && !isScalar(node)) refuse(offset, "a key must be text. Quote a value that starts with { or [");
      if (isScalar(node)) {
        const { value, source = "" } = node;
        const inexact = !Number.isFinite(value) || (/^[+-]?\d+$/.test(source) && !Number.isSafeInteger(value));
        if (typeof value !== "number") return undefined;
        if (inexact) refuse(offset, `${source} cannot be held exactly as a number. Put it in quotes`);
        else if (/^[+-]?0\d/.test(source)) refuse(offset, `${source} would lose its leading zero. Put it in quotes`);
      } else if (!isMap(node) && !isSeq(node)) {
        if (!anchors.has(node.source)) refuse(offset, `no anchor &${node.source} comes before this alias`);
        if (++aliases === MAX_ALIASES + 1) refuse(offset, `a manifest may have at most ${MAX_ALIASES} aliases`);
      }
      return undefined;
    },
  });
}

function exceededLimit(value: Json, depth: number, seen: { values: number }): string | undefined {
  if (depth > MAX_DEPTH) return TOO_DEEP;
  // Long text counts as many values, or a few aliases could multiply it.
  seen.values += 1 + (typeof value === "string" ? value.length >> 6 : 0);
  if (seen.values > MAX_VALUES) return `a manifest may hold at most ${MAX_VALUES} values`;
  for (const member of typeof value === "object" && value !== null ? Object.values(value) : []) {
    const excess = exceededLimit(member, depth + 1, seen);
    if (excess !== undefined) return excess;
  }
  return undefined;
}

/** Returns the offset of a field's key, or, for a field that is absent, that of its nearest parent. */
function offsetOf(document: Document, at: FieldPath): number | undefined {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0];
  for (const key of at) {
    const pair = isMap(node) ? node.items.find((item) => String(item.key) === String(key)) : undefined;
    const marker = isSeq(node) ? node.items[Number(key)] : pair?.key;
    if (!isNode(marker)) break;
    offset = marker.range?.[0];
    node = pair === undefined ? marker : pair.value;
  }
  return offset;
}
