// A bundle carries a source map of the project's own part, so that an error can name the user's file and line. The map
// sits in a comment just before that part, because the part's position is known only once the bundle is linked.
// The interpreter and zod have no map: it would be most of a bundle's size, and of the time to load one.
import { dirname, isAbsolute, relative } from "node:path";
import { isInstalledFile } from "../project/package-files.js";
import { unescapePath } from "./compile.js";

const INLINE_MAP = /\n\/\/# sourceMappingURL=data:.*;base64,(.*)\s*$/;

const MAP_COMMENT = /^\/\* perdure-source-map (.*) \*\/$/m;

/**
 * Turns webpack's inline source map into the comment that goes before the part. The user's files are named from the
 * folder that holds `workflowFiles`, and all others are called "node_modules", so that no path of this machine is left.
 */
export function extractSourceMap(output: string, workflowFiles: string[]): { code: string; comment: string } {
  const [code = "", encoded] = output.split(INLINE_MAP);
  // A `webpackConfigHook` may have turned source maps off.
  if (encoded === undefined) return { code, comment: "" };
  const { sources, names, mappings } = JSON.parse(Buffer.from(encoded, "base64").toString());
  let folder = dirname(workflowFiles[0] ?? "");
  while (workflowFiles.some((file) => relative(folder, file).startsWith("../"))) folder = dirname(folder);
  const nameOf = (file: string): string =>
    isAbsolute(file) && !isInstalledFile(file) ? relative(folder, file) : "node_modules";
  const map = JSON.stringify({ sources: sources.map(unescapePath).map(nameOf), names, mappings });
  return { code, comment: `\n/* perdure-source-map ${map.replaceAll("*/", "*\\/")} */\n` };
}

/** Ends linked code with the inline source map that Temporal requires. For a bundle with no map, it is empty. */
export function appendSourceMap(code: string, file: string): string {
  const comment = MAP_COMMENT.exec(code);
  const { sources = [], names = [], mappings = "" } = JSON.parse(comment?.[1] ?? "{}");
  // Each ";" skips a line. These are the line breaks that V8 counts.
  const skipped = ";".repeat(code.slice(0, comment?.index ?? 0).split(/\r\n|[\n\r\u2028\u2029]/).length);
  const map = JSON.stringify({ version: 3, file, sources, names, mappings: skipped + mappings });
  return `${code}\n//# sourceMappingURL=data:application/json;base64,${Buffer.from(map).toString("base64")}`;
}
