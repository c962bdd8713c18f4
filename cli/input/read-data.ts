import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { messageOf } from "../../contracts/errors.js";
import { decodeText } from "../../manifests/decode-text.js";
import { UsageError } from "../exit.js";
import { note } from "../print.js";
import { parseJson } from "./parse-json.js";

/**
 * Reads the value of a flag such as `--input`: JSON, `@file`, or `-` for stdin. A file or stdin may hold YAML.
 * JSON may be in the wire form that `--json` prints, so one run's output can be another's input.
 */
export async function readData(flag: string, argument: string): Promise<unknown> {
  if (argument === "-") {
    if (process.stdin.isTTY) note(`Type ${flag} as JSON or YAML, then Ctrl-D.`);
    return parseBytes(await buffer(process.stdin), "stdin");
  }
  if (argument.startsWith("@")) return parseBytes(await readBytes(flag, argument.slice(1)), argument.slice(1));
  try {
    return await parseJson(argument, flag);
  } catch (error) {
    if (existsSync(argument)) throw new UsageError(`${flag} takes JSON. To read the file, write ${flag} @${argument}`);
    throw new UsageError(`${messageOf(error)}\nGive JSON in single quotes, as in ${flag} '{"name":"Ada"}', or @file.`);
  }
}

async function readBytes(flag: string, file: string): Promise<Uint8Array> {
  try {
    return await readFile(file);
  } catch (error) {
    const { code = "" } = error as NodeJS.ErrnoException;
    const problem = { ENOENT: "does not exist", EISDIR: "is a folder" }[code] ?? `cannot be read: ${messageOf(error)}`;
    throw new UsageError(`${flag}: ${JSON.stringify(file)} ${problem}`);
  }
}

async function parseBytes(bytes: Uint8Array, source: string): Promise<unknown> {
  const { text, invalidAt } = decodeText(bytes);
  if (invalidAt) {
    throw new UsageError(`${source}, line ${invalidAt.line}: the text is neither UTF-8 nor UTF-16. Save it as UTF-8.`);
  }
  if (text.trim() === "") throw new UsageError(`${source} is empty`);
  // Broken JSON is often valid YAML with another meaning, so text that looks like JSON is parsed as JSON.
  if (/\.json$/i.test(source) || (!/\.ya?ml$/i.test(source) && /^\s*[[{]/.test(text))) return parseJson(text, source);
  const { parseYaml } = await import("./parse-yaml.js");
  return parseYaml(text, source);
}
